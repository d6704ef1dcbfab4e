#include <gtest/gtest.h>

#include "backends/khronos/open.h"
#include "backends/khronos/recorder.h"
#include "backends/khronos/spy.h"
#include "backends/khronos/tested_device.h"
#include "base/os/process.h"
#include "models/tiny_model.h"
#include "support/errors.h"

namespace qwick::test {
namespace {

namespace fs = std::filesystem;

class Driver : public testing::Test {
 protected:
  void TearDown() override { spy = {}; }

  // A kernel that is quick to compile.
  static void add(khronos::Recorder& recorder, khronos::Range value, khronos::Range sum) {
    recorder.launch({"add_rows"}, {1, 1, 1}, {value, recorder.stage(std::vector{0}), sum}, khronos::WidthArguments{1});
  }
  // On a device of its own.
  float one_plus_two(const khronos::KernelCache& cache = {}) const {
    const std::shared_ptr<khronos::Device> device = adapter.open(adapter.facts, cache);
    khronos::Recorder recorder(*device);
    const khronos::Range x = recorder.stage(std::vector{1.0F});
    add(recorder, recorder.stage(std::vector{2.0F}), x);
    float sum = 0;
    recorder.read(x.part(0, sizeof(sum)), &sum);
    recorder.submit();
    return sum;
  }

  khronos::Adapter adapter = tested_adapter(spying_loader());
  const TemporaryFolder folder;
};

TEST_F(Driver, GetsAStepWholeAndIsWaitedForOnce) {
  const std::unique_ptr<Backend> backend = open_backend(adapter, {});
  Feeder feeder(tiny_model("qwen3_5_moe", Quantization::kBf16), *backend);
  const std::vector<Token> tokens(10, 7);
  feeder.run(std::span(tokens).first(2), kOneByOne);  // which uploads the weights
  spy = {};
  feeder.run(tokens, kOneByOne);
  EXPECT_EQ(spy.submissions, 10);
  EXPECT_EQ(spy.waits, 10);
  EXPECT_EQ(spy.recordings, 0);
}

TEST_F(Driver, ALostDeviceAndAFailedAllocationAreClearErrors) {
  spy.is_lost = true;
  EXPECT_TRUE(fails_with(ErrorKind::kIo, "the device was lost", [&] { one_plus_two(); }));
  spy = {.is_out_of_memory = true};
  EXPECT_TRUE(fails_with(ErrorKind::kOutOfMemory, "it is out of memory", [&] { one_plus_two(); }));
  EXPECT_TRUE(fails_with(ErrorKind::kOutOfMemory, adapter.facts.name, [&] { one_plus_two(); }));
}

TEST_F(Driver, ALossShowsInTheBackEndEvenIfTheDriverReportsNone) {
  const std::unique_ptr<Backend> backend = open_backend(adapter, {});
  backend->configure({}, 1);
  const Rows x = backend->add_rows(1);
  backend->upload(std::vector{1.0F}, x);
  EXPECT_FALSE(backend->is_lost());
  (tested_api() == "vulkan" ? spy.drops_work : spy.is_lost) = true;
  EXPECT_TRUE(fails_with(ErrorKind::kIo, "the device was lost", [&] { backend->upload(std::vector{2.0F}, x); }));
  EXPECT_TRUE(backend->is_lost());
}

TEST_F(Driver, GetsAStepInPartsIfItWouldBeTakenForAHang) {
  const std::shared_ptr<khronos::Device> device = adapter.open(adapter.facts, {});
  khronos::Recorder recorder(*device);
  const khronos::Range one = recorder.stage(std::vector{1.0F}), x = recorder.stage(std::vector{0.0F});
  for (int i = 0; i < 5; ++i) {
    recorder.expect_work(0.4 * most_multiply_adds(adapter.facts));
    add(recorder, one, x);
  }
  float sum = 0;
  recorder.read(x.part(0, sizeof(sum)), &sum);
  recorder.submit();
  EXPECT_EQ(sum, 5);
  EXPECT_EQ(spy.submissions, 3);
}

TEST_F(Driver, AKernelComesFromTheCacheUnlessThatIsDamagedOrStale) {
  const khronos::KernelCache cache(folder.path());
  const auto is_from_cache = [&] {
    spy = {};
    EXPECT_EQ(one_plus_two(cache), 3);
    EXPECT_EQ(spy.compiled_afresh + spy.compiled_from_cache, 1);
    return spy.compiled_from_cache == 1;
  };
  EXPECT_FALSE(is_from_cache());
  EXPECT_TRUE(is_from_cache());
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder.path())) {
    if (entry.is_regular_file()) fs::resize_file(entry, entry.file_size() - 1);
  }
  EXPECT_FALSE(is_from_cache());
  EXPECT_TRUE(is_from_cache());
  adapter.facts.versions += " and a newer driver";
  EXPECT_FALSE(is_from_cache());
  EXPECT_EQ(one_plus_two(khronos::KernelCache("/dev/null/store")), 3);
}

TEST_F(Driver, ALoaderThatLacksFunctionsIsRefused) {
  EXPECT_TRUE(fails_with(ErrorKind::kUnsupported, tested_api() == "vulkan" ? "libvulkan.so.1" : "needs OpenCL 1.2",
                         [] { tested_adapter([](const char* /*name*/) { return nullptr; }); }));
}

// Or their silence in the other tests would mean nothing.
TEST_F(Driver, TheValidationLayersNoticeAMissingBarrier) {
  if (tested_api() != "vulkan" || !environment("VK_INSTANCE_LAYERS")) GTEST_SKIP() << "they are not in use";
  khronos::Recorder recorder(*tested_device());
  const khronos::Range first = recorder.take(sizeof(float)), second = recorder.take(sizeof(float));
  add(recorder, first, second);
  recorder.overlap();
  add(recorder, second, first);
  testing::internal::CaptureStdout();
  recorder.submit();
  EXPECT_NE(testing::internal::GetCapturedStdout().find("SYNC-HAZARD"), std::string::npos);
}

}  // namespace
}  // namespace qwick::test
