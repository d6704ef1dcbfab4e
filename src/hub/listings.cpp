// How each hub lists a repository, as its own client asks: huggingface_hub, modelscope and openmind_hub.
#include "base/error.h"
#include "base/json/json.h"
#include "base/strings/percent_coding.h"
#include "base/strings/strings.h"
#include "hub/hub_client.h"
#include "hub/name.h"

namespace qwick {
namespace {

constexpr int kMaxPages = 1000;

class Lister {
 public:
  Lister(HubClient& hub, const std::string& repository, std::string_view revision)
      : hub_(hub), repository_(repository), revision_(revision) {}

  Listing on_hugging_face() {
    const std::string api = fmt::format("{}/api/models/{}", hub_.endpoint(), repository_);
    Listing listing = {get(fmt::format("{}/revision/{}", api, percent_encode(revision_))).at("sha").get<std::string>()};
    const std::string commit = percent_encode(listing.commit);
    const std::string files = fmt::format("{}/{}/resolve/{}/", hub_.endpoint(), repository_, commit);
    for (std::string query = "?recursive=true"; !query.empty(); query = next_page_query()) {
      for (const Json& entry : get(fmt::format("{}/tree/{}{}", api, commit, query))) {
        if (entry.at("type") != "file") continue;
        const bool is_large = entry.contains("lfs") && entry["lfs"].is_object();
        listing.files.push_back(
            file(entry.at("path"), files, entry.at("size"), (is_large ? entry["lfs"] : entry).at("oid")));
      }
    }
    return listing;
  }

  // ModelScope's listing names no commit for the whole repository.
  Listing on_modelscope() {
    const std::string api = fmt::format("{}/api/v1/models/{}/repo", hub_.endpoint(), repository_);
    const std::string query = "?Revision=" + percent_encode(revision_);
    const Json page = get(fmt::format("{}/files{}&Recursive=True", api, query));
    const std::string files = fmt::format("{}{}&FilePath=", api, query);
    Listing listing = {std::string(revision_)};
    for (const Json& entry : page.at("Data").at("Files")) {
      if (entry.at("Type") != "tree")
        listing.files.push_back(file(entry.at("Path"), files, entry.at("Size"), entry.at("Sha256")));
    }
    return listing;
  }

  // Modelers lists one folder at a time.
  Listing on_modelers() {
    const std::string api = fmt::format("{}/api/v1/file/{}", hub_.endpoint(), repository_);
    const std::string revision = percent_encode(revision_), files = fmt::format("{}/{}/media/", api, revision);
    Listing listing;
    for (std::vector<std::string> folders = {""}; !folders.empty();) {
      const Json page = get(fmt::format("{}?path={}&ref={}", api, percent_encode(folders.back()), revision));
      folders.pop_back();
      const Json& data = page.at("data");
      if (listing.commit.empty()) data.at("last_commit").at("commit").at("commit_sha").get_to(listing.commit);
      for (const Json& entry : data.at("tree")) {
        if (entry.at("type") == "dir") {
          folders.push_back(entry.at("path").get<std::string>());
        } else {
          listing.files.push_back(file(entry.at("path"), files, entry.at("size"), entry.at("etag")));
        }
      }
    }
    return listing;
  }

 private:
  Json get(const std::string& url) {
    if (++pages_ > kMaxPages) fail(ErrorKind::kNetwork, "the list of files in {} does not end", repository_);
    HubClient::Page page = hub_.get_page(url, repository_);
    links_ = std::move(page.links);
    return parse_json(page.body, "the answer from " + hub_.http().origin(), ErrorKind::kNetwork);
  }

  // From `<url?query>; rel="next"`. Only the query is taken, since mirrors pass on links that name the main hub.
  std::string next_page_query() const {
    for (const std::string_view link : split_at(links_, '<')) {
      const size_t start = link.find('?'), end = link.find('>');
      if (start < end && link.find("rel=\"next\"", end) != std::string_view::npos) {
        return std::string(link.substr(start, end - start));
      }
    }
    return "";
  }

  static RemoteFile file(const Json& path, const std::string& url_start, const Json& size, const Json& checksum) {
    constexpr size_t kSha1Digits = 40;
    const auto name = path.get<std::string>();
    const std::string hex = to_lower_case(checksum.get<std::string>());
    return {.path = name,
            .url = url_start + percent_encode(name, "/"),
            .size = size.get<std::uint64_t>(),
            .checksum = {hex.size() == kSha1Digits ? Checksum::Kind::kGitBlob : Checksum::Kind::kSha256, hex}};
  }

  HubClient& hub_;
  const std::string& repository_;
  std::string_view revision_;
  std::string links_;
  int pages_ = 0;
};

}  // namespace

Listing list_repository(HubClient& hub, const std::string& repository, std::string_view revision) {
  const Site& site = hub.site();
  Lister lister(hub, repository, revision.empty() ? site.default_revision : revision);
  try {
    if (site.hub == Hub::kHuggingFace) return lister.on_hugging_face();
    return site.hub == Hub::kModelScope ? lister.on_modelscope() : lister.on_modelers();
  } catch (const Json::exception& error) {
    fail(ErrorKind::kNetwork, "{} does not describe {} as {} would: {}", hub.http().origin(), repository, site.title,
         error.what());
  }
}

}  // namespace qwick
