#include "cli/commands/profile_report.h"

#include <array>

#include "base/error.h"

namespace qwick::cli {
namespace {

struct Kind {
  const char* name;
  std::uint64_t Work::* amount;
};

constexpr std::array<Kind, 3> kKinds = {{{"bytes", &Work::bytes},
                                         {"int8_multiply_adds", &Work::int8_multiply_adds},
                                         {"float_multiply_adds", &Work::float_multiply_adds}}};

Json to_json_object(const Work& work) {
  Json object;
  for (const Kind& kind : kKinds) object[kind.name] = work.*kind.amount;
  return object;
}

}  // namespace

Profile profile_since(const std::vector<OperationProfile>& before, const Model& model) {
  if (before.empty()) fail(ErrorKind::kUnsupported, "the {} back end has no profile", model.info().backend);
  std::vector<OperationProfile> operations = model.profile();
  OperationProfile all = {.name = "all"};
  for (size_t i = 0; i < operations.size(); ++i) {
    all.seconds += operations[i].seconds -= before[i].seconds;
    for (const Kind& kind : kKinds)
      all.work.*kind.amount += operations[i].work.*kind.amount -= before[i].work.*kind.amount;
  }
  std::erase_if(operations, [](const OperationProfile& operation) { return operation.seconds == 0; });
  operations.push_back(all);
  return {operations, model.measure_ceilings()};
}

std::string to_table(std::string_view title, const Profile& profile) {
  const Work& ceilings = profile.ceilings;
  std::string table = fmt::format(
      "\n{}. The ceilings are {:.1f} GB/s, and {:.0f} G int8 or {:.0f} G float multiply-adds a second.\n\n"
      "| operation    |   time | of bandwidth | of int8 peak | of float peak |\n"
      "| ------------ | -----: | -----------: | -----------: | ------------: |\n",
      title, ceilings.bytes / 1e9, ceilings.int8_multiply_adds / 1e9, ceilings.float_multiply_adds / 1e9);
  for (const auto& operation : profile.operations) {
    const auto share = [&](const Kind& kind) {
      const double rate = operation.work.*kind.amount / operation.seconds;
      return rate > 0 ? fmt::format("{:.0f}%", 100 * rate / ceilings.*kind.amount) : "";
    };
    table += fmt::format("| {:<12} | {:>5.1f}% | {:>12} | {:>12} | {:>13} |\n", operation.name,
                         100 * operation.seconds / profile.operations.back().seconds, share(kKinds[0]),
                         share(kKinds[1]), share(kKinds[2]));
  }
  return table;
}

Json to_json_fields(const Profile& profile) {
  Json operations;
  for (const OperationProfile& operation : profile.operations) {
    Json& object = operations[std::string(operation.name)] = to_json_object(operation.work);
    object["seconds"] = operation.seconds;
  }
  return {{"profile", operations}, {"ceilings", to_json_object(profile.ceilings)}};
}

}  // namespace qwick::cli
