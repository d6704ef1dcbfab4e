#include "api/load/spread_report.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <optional>

#include "backends/cpu/isa.h"
#include "base/os/direct_file.h"
#include "base/os/folders.h"
#include "base/os/mapping.h"
#include "base/threads/thread_pool.h"

namespace qwick {
namespace {

// Each probe reads more than a processor's caches hold, in pieces of about an expert's size.
constexpr size_t kPieceBytes = 2 << 20;
constexpr int kPieces = 64;

// Returns the best bytes per second of a few rounds, in each of which `read` is called for every piece.
template <class Read>
double best_rate(ThreadPool& pool, const Read& read) {
  constexpr int kRounds = 3;
  std::chrono::duration<double> best(HUGE_VAL);
  for (int round = 0; round < kRounds; ++round) {
    const auto start = std::chrono::steady_clock::now();
    pool.for_each(kPieces, [&](int piece, int /*thread*/) { read(round * kPieces + piece, piece * kPieceBytes); });
    best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
  }
  return kPieces * kPieceBytes / best.count();
}

double measure_memory(const Mapping& buffer, const ThreadChoice& threads) {
  ThreadPool pool(threads.value, threads.placement);
  const cpu::Kernels& kernels = cpu::choose_kernels();
  return best_rate(pool, [&](int /*count*/, size_t start) {
    kernels.read_memory({buffer.data() + start, buffer.data() + start + kPieceBytes, cpu::Prefetch::kInOrder});
  });
}

std::optional<double> measure_disk(const Mapping& buffer, const std::filesystem::path& files) {
  std::error_code ignored;
  std::vector<std::filesystem::path> paths = {files};
  for (const std::filesystem::path& entry : list_folder(files, ignored)) paths.push_back(entry);
  const auto size_of = [](const std::filesystem::path& path) { return total_bytes({&path, 1}); };
  const std::filesystem::path largest = std::ranges::max(paths, {}, size_of);
  const std::uint64_t pieces = size_of(largest) / kPieceBytes;
  if (pieces < kPieces) return std::nullopt;

  const File file = File::open_to_read(largest);
  const DirectFile direct(file);
  ThreadPool pool(DirectFile::kReadsUnderWay);
  return best_rate(pool, [&](std::uint64_t count, size_t start) {
    constexpr std::uint64_t kStride = 1009;  // a prime, so that the reads are scattered as experts are
    direct.read(count * kStride % pieces * kPieceBytes, kPieceBytes, {buffer.data() + start, kPieceBytes});
  });
}

std::string layers_of(int count) { return fmt::format("{} layer{}", count, count == 1 ? "" : "s"); }

}  // namespace

std::string describe_spread(const LoadPlan& plan, std::span<const DeviceOffer> devices) {
  const Placement& placement = plan.placement;
  std::vector<std::string> parts;
  for (int device = 0; placement.devices() > 1 && device <= placement.head; ++device) {
    const Capabilities& capabilities = devices[device].capabilities;
    parts.push_back(fmt::format("{} on {}", layers_of(static_cast<int>(std::ranges::count(placement.layers, device))),
                                capabilities.is_gpu() ? capabilities.kernels : "the CPU"));
  }
  if (placement.host_expert_layers > 0) {
    parts.push_back(fmt::format("the experts of {} on the CPU", layers_of(placement.host_expert_layers)));
  }
  if (placement.expert_cache_bytes > 0) {
    parts.push_back(fmt::format("{} of experts on the disk, behind a cache of {}",
                                format_bytes(plan.on_host.disk_bytes), format_bytes(placement.expert_cache_bytes)));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

ExpectedSpeed expect_speed(const LoadPlan& plan, std::span<const DeviceOffer> devices, const ThreadChoice& threads,
                           const std::filesystem::path& files) {
  constexpr double kUsualSsdRate = 2e9, kGigabyte = 1e9;
  const LoadPlan::OnHost& host = plan.on_host;
  if (plan.placement.devices() == 1 && host.disk_bytes == 0) return {};
  if (host.memory_bytes_per_token < kPieces * kPieceBytes / 2) return {};

  const Mapping buffer = Mapping::in_huge_pages(kPieces * kPieceBytes);
  std::fill_n(buffer.data(), buffer.size(), std::byte{1});
  const double memory_rate = measure_memory(buffer, threads);
  double seconds = host.memory_bytes_per_token / memory_rate;
  std::string basis = fmt::format("the memory reads {:.0f} GB/s", memory_rate / kGigabyte);
  if (host.disk_bytes > 0) {
    const std::optional<double> disk_rate = measure_disk(buffer, files);
    seconds += host.disk_bytes_per_token / disk_rate.value_or(kUsualSsdRate);
    basis += fmt::format(" and the disk {} {:.1f} GB/s; favoured experts make it faster",
                         disk_rate ? "reads" : "is taken to read", disk_rate.value_or(kUsualSsdRate) / kGigabyte);
  }
  const bool has_gpu = devices[0].capabilities.is_gpu();
  return {1 / seconds, fmt::format("about {:.{}f} tokens a second{}, since {}", 1 / seconds, seconds > 0.1 ? 1 : 0,
                                   has_gpu ? " before the GPU's own time" : "", basis)};
}

}  // namespace qwick
