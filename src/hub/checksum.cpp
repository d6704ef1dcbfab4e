#include "hub/checksum.h"

#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <memory>
#include <vector>

#include "base/error.h"

namespace qwick {
namespace {

void check(bool succeeded) {
  if (!succeeded) fail(ErrorKind::kUnsupported, "this system's OpenSSL cannot compute the checksum of a download");
}

}  // namespace

bool has_checksum(const File& file, const Checksum& expected, const std::function<void(std::uint64_t done)>& on_read) {
  const std::uint64_t size = file.size();
  const bool is_blob = expected.kind == Checksum::Kind::kGitBlob;
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  check(context && EVP_DigestInit_ex(context.get(), is_blob ? EVP_sha1() : EVP_sha256(), nullptr) == 1);
  if (is_blob) {
    const std::string header = fmt::format("blob {}", size) + '\0';
    check(EVP_DigestUpdate(context.get(), header.data(), header.size()) == 1);
  }

  std::vector<std::byte> buffer(1 << 20);
  for (std::uint64_t done = 0; done < size;) {
    const std::span chunk(buffer.data(), std::min<std::uint64_t>(buffer.size(), size - done));
    file.read(done, chunk);
    check(EVP_DigestUpdate(context.get(), chunk.data(), chunk.size()) == 1);
    done += chunk.size();
    on_read(done);
  }

  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned length = 0;
  check(EVP_DigestFinal_ex(context.get(), digest.data(), &length) == 1);
  std::string hex;
  for (const unsigned char byte : std::span(digest).first(length)) hex += fmt::format("{:02x}", byte);
  return hex == expected.hex;
}

}  // namespace qwick
