#include "api/load/cache_identity.h"

#include <sodium.h>

#include <algorithm>
#include <array>
#include <string>

#include "base/checksum.h"
#include "base/error.h"

namespace qwick {
namespace {

constexpr size_t kSampleBytes = 1 << 20;

// Checksums only the end of a page or slot. The last layers write it, so it depends on all layers before them.
std::uint64_t sample_sum(const CacheMemory& memory, CacheUnit unit, std::int32_t id) {
  std::vector<std::byte> sample(std::min(kSampleBytes, memory.bytes(unit)));
  memory.save(unit, id, memory.bytes(unit) - sample.size(), sample);
  return checksum(sample);
}

}  // namespace

std::uint64_t cache_identity(std::string_view description, LoadedModel& model) {
  std::vector<Token> tokens(kPageTokens);
  for (int i = 0; i < kPageTokens; ++i) tokens[i] = i * model.info.vocabulary_size / kPageTokens;
  const ScratchLease lease(*model.cache, kPageTokens);
  Batch batch;
  batch.add_text(tokens, 0, lease.pages, lease.slot);
  model.runner->forward(batch);

  const CacheMemory& memory = model.runner->memory();
  const std::string facts = fmt::format("{} {} {} {} {}", description, memory.page_bytes(), memory.slot_bytes(),
                                        sample_sum(memory, CacheUnit::kPage, lease.pages[0]),
                                        lease.slot != kNoSlot ? sample_sum(memory, CacheUnit::kSlot, lease.slot) : 0);
  return checksum(facts);
}

CacheScope cache_scope(std::string_view salt) {
  if (salt.empty()) return 0;
  std::array<CacheScope, crypto_generichash_BYTES_MIN / sizeof(CacheScope)> digest{};
  crypto_generichash(reinterpret_cast<unsigned char*>(digest.data()), sizeof(digest),
                     reinterpret_cast<const unsigned char*>(salt.data()), salt.size(), nullptr, 0);
  return digest[0];
}

}  // namespace qwick
