#include "grammar/string_formats.h"

#include "base/error.h"

namespace qwick::grammar {
namespace {

// RFC 3339, with the days that each month has.
constexpr const char* kDate =
    R"((?!0000)(\d{4}-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31))"
    R"(|(\d\d(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)-02-29))";
constexpr const char* kTime = R"(([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,9})?(Z|[-+]([01]\d|2[0-3]):[0-5]\d))";
constexpr const char* kDuration = R"(P(\d+W|(?=.)(\d+Y)?(\d+M)?(\d+D)?(T(?=.)(\d+H)?(\d+M)?(\d+(\.\d+)?S)?)?))";
constexpr const char* kIpv4 = R"(((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)\.){3}(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d))";
constexpr const char* kLabel = "[A-Za-z0-9]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?";

std::string ipv6() {
  const std::string group = "[0-9A-Fa-f]{1,4}";
  const auto up_to = [&](int count) {
    return count == 0 ? "" : fmt::format("({0}(:{0}){{0,{1}}})?", group, count - 1);
  };
  std::string pattern = fmt::format("({0}:){{6}}({0}:{0}|{1})", group, kIpv4);
  for (int before = 0; before <= 7; ++before) {
    const std::string start = before == 0 ? "::" : fmt::format("({}:){{{}}}:", group, before);
    pattern += fmt::format("|{}{}", start, up_to(7 - before));
    if (before <= 5) pattern += fmt::format("|{}({}:){{0,{}}}{}", start, group, 5 - before, kIpv4);
  }
  return pattern;
}

// RFC 3986. The first segment of a relative path has no colon, or it would be a scheme.
std::string uri(bool may_be_relative) {
  const auto chars = [](const char* more) { return fmt::format("([-\\w.~!$&'()*+,;={}]|%[0-9A-Fa-f]{{2}})", more); };
  const std::string segments = fmt::format("(/{}*)*", chars(":@"));
  const std::string authority = fmt::format("//({}*@)?(\\[({})\\]|{}*)(:\\d*)?", chars(":"), ipv6(), chars(""));
  const auto path = [&](const char* in_first_segment) {
    return fmt::format("({0}{1}|/({2}+{1})?|{3}+{1}|)", authority, segments, chars(":@"), chars(in_first_segment));
  };
  return fmt::format("([A-Za-z][-A-Za-z0-9+.]*:{0}{1})(\\?{2}*)?(#{2}*)?", path(":@"),
                     may_be_relative ? "|" + path("@") : "", chars(":@/?"));
}

}  // namespace

std::optional<std::string> pattern_of_format(std::string_view format) {
  if (format == "date") return kDate;
  if (format == "time") return kTime;
  if (format == "date-time") return fmt::format("{}T{}", kDate, kTime);
  if (format == "duration") return kDuration;
  if (format == "ipv4") return kIpv4;
  if (format == "ipv6") return ipv6();
  if (format == "uri" || format == "uri-reference") return uri(format != "uri");
  if (format == "hostname") return fmt::format("{0}(\\.{0})*", kLabel);
  if (format == "email") return fmt::format("{0}(\\.{0})*@{1}(\\.{1})+", "[-\\w!#$%&'*+/=?^`{|}~]+", kLabel);
  if (format == "json-pointer") return "(/([^~/]|~[01])*)*";
  // pydantic also writes uuid4 and the like.
  if (const std::string_view version = format.substr(std::min<size_t>(4, format.size()));
      format.starts_with("uuid") && (version.empty() || (version.size() == 1 && version >= "1" && version <= "8"))) {
    constexpr std::string_view kHex = "[0-9A-Fa-f]";
    return fmt::format("{0}{{8}}-{0}{{4}}-{1}{0}{{3}}-{2}{0}{{3}}-{0}{{12}}", kHex, version.empty() ? kHex : version,
                       version.empty() ? kHex : "[89ABab]");
  }
  for (const std::string_view defined :
       {"idn-email", "idn-hostname", "iri", "iri-reference", "uri-template", "relative-json-pointer", "regex"}) {
    if (format == defined) fail(ErrorKind::kUnsupported, "it is \"{}\", which cannot be enforced", format);
  }
  return std::nullopt;
}

}  // namespace qwick::grammar
