#include "hub/huggingface.h"

#include <algorithm>

#include "base/error.h"
#include "base/json.h"
#include "base/machine.h"
#include "base/strings.h"
#include "hub/retry.h"

namespace qwick {
namespace {

constexpr int kAttempts = 3;  // few, so that a user with no network hears of it soon
constexpr int kMaxPages = 1000;
constexpr size_t kMaxPageBytes = 32 << 20;
constexpr int kDefaultPatienceSeconds = 30;

std::string configured_endpoint() {
  std::string url(trim_space(environment("HF_ENDPOINT").value_or("https://huggingface.co")));
  while (url.ends_with('/')) url.pop_back();
  return url;
}

std::string configured_token() {
  std::string token(trim_space(environment("HF_TOKEN").value_or("")));
  if (std::ranges::any_of(token, [](unsigned char c) { return c <= ' ' || c > '~'; })) {
    fail(ErrorKind::kInvalidArgument, "HF_TOKEN holds characters that no token has");
  }
  return token;
}

std::chrono::seconds configured_patience() {
  const int seconds = parse_integer<int>(environment("HF_HUB_DOWNLOAD_TIMEOUT").value_or("")).value_or(0);
  return std::chrono::seconds(seconds > 0 ? seconds : kDefaultPatienceSeconds);
}

// From `<url?query>; rel="next"`. Only the query is taken, since mirrors pass on links that name the main hub.
std::string next_page_query(std::string_view links) {
  for (const std::string_view link : split_at(links, '<')) {
    const size_t start = link.find('?');
    const size_t end = link.find('>');
    if (start < end && link.find("rel=\"next\"", end) != std::string_view::npos) {
      return std::string(link.substr(start, end - start));
    }
  }
  return "";
}

RemoteFile read_entry(const Json& entry, const std::string& base_url) {
  const auto path = entry.at("path").get<std::string>();
  const bool is_large = entry.contains("lfs") && entry["lfs"].is_object();
  return {.path = path,
          .url = base_url + encode_url_path(path),
          .size = entry.at("size").get<std::uint64_t>(),
          .checksum = {.kind = is_large ? Checksum::Kind::kSha256 : Checksum::Kind::kGitBlob,
                       .hex = (is_large ? entry["lfs"] : entry).at("oid").get<std::string>()}};
}

}  // namespace

struct HuggingFace::Page {
  Json body;
  std::string next_query;  // empty on the last page
};

HuggingFace::HuggingFace()
    : endpoint_(configured_endpoint()),
      http_({.server = endpoint_, .token = configured_token(), .patience = configured_patience()}) {}

bool HuggingFace::is_switched_off() {
  const std::string value = to_lower_case(environment("HF_HUB_OFFLINE").value_or(""));
  return value == "1" || value == "true" || value == "yes" || value == "on";
}

Listing HuggingFace::list(const std::string& repository, std::string_view revision) {
  const std::string api = fmt::format("{}/api/models/{}", endpoint_, repository);
  try {
    Listing listing;
    get_page(fmt::format("{}/revision/{}", api, revision), repository).body.at("sha").get_to(listing.commit);
    const std::string commit = encode_url_path(listing.commit);
    const std::string base_url = fmt::format("{}/{}/resolve/{}/", endpoint_, repository, commit);
    std::string query = "?recursive=true";
    for (int pages = 0; !query.empty(); ++pages) {
      if (pages == kMaxPages) fail(ErrorKind::kNetwork, "the list of files in {} does not end", repository);
      const Page page = get_page(fmt::format("{}/tree/{}{}", api, commit, query), repository);
      for (const Json& entry : page.body) {
        if (entry.at("type") == "file") listing.files.push_back(read_entry(entry, base_url));
      }
      query = page.next_query;
    }
    return listing;
  } catch (const Json::exception& error) {
    fail(ErrorKind::kNetwork, "{} does not describe {} as a Hugging Face hub would: {}", http_.origin(), repository,
         error.what());
  }
}

HuggingFace::Page HuggingFace::get_page(const std::string& url, const std::string& repository) {
  for (Retries retries(repository, http_.origin(), kAttempts);;) {
    std::string body;
    const HttpResponse response = http_.get(url, 0, [&](const HttpResponse& /*head*/, std::string_view bytes) {
      body += bytes;
      return body.size() < kMaxPageBytes;
    });
    if (response.has_content() && response.failure.empty()) {
      return {parse_json(body, "the answer from " + http_.origin(), ErrorKind::kNetwork),
              next_page_query(response.header("link"))};
    }
    retries.pause_or_fail(response);
  }
}

}  // namespace qwick
