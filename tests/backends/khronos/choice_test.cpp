#include <gtest/gtest.h>

#include <map>

#include "api/devices/adapters.h"
#include "api/devices/device_trial.h"
#include "backends/khronos/tested_device.h"
#include "support/errors.h"
#include "support/files.h"

namespace qwick::test {
namespace {

using khronos::Adapter;
using khronos::DeviceKind;

Adapter made_up(const std::string& name, const std::string& versions = "1") {
  return {{.api = "vulkan", .name = name, .versions = versions, .kind = DeviceKind::kIntegrated}};
}

class Choice : public testing::Test {
 protected:
  // The chosen one's name, and then what was said.
  std::string choose(const std::vector<Adapter>& devices) {
    testing::internal::CaptureStderr();
    const std::optional<Adapter> chosen = choose_by_trial(devices, trial);
    return (chosen ? chosen->facts.name : "cpu") + " " + testing::internal::GetCapturedStderr();
  }

  const TemporaryFolder folder;
  int trials = 0;
  DeviceTrial trial = {[this](const Adapter& device) {
                         ++trials;
                         if (device.facts.name == "wrong") fail(ErrorKind::kUnsupported, "it failed its self-test");
                         if (device.facts.name == "full") fail(ErrorKind::kOutOfMemory, "it is out of memory");
                         if (device.facts.name == "crashing") throw std::bad_alloc();
                         return std::stod(device.facts.name);
                       },
                       folder.path(), "two threads"};
};

TEST_F(Choice, TheFastestDeviceIsUsedIfItClearlyBeatsTheCpuAndIsFit) {
  EXPECT_TRUE(choose({made_up("1.1"), made_up("0.5")}).starts_with("cpu "));
  const std::string outcome = choose({made_up("1.5"), made_up("wrong"), made_up("3"), made_up("2")});
  EXPECT_TRUE(outcome.starts_with("3 ")) << outcome;
  EXPECT_NE(outcome.find("wrong (vulkan, integrated): it failed its self-test"), std::string::npos) << outcome;
}

TEST_F(Choice, AVerdictLastsUntilTheDriverOrTheCpusSetUpChanges) {
  choose({made_up("2"), made_up("wrong")});
  EXPECT_EQ(choose({made_up("2")}), "2 ");
  EXPECT_NE(choose({made_up("wrong")}).find("it failed its self-test"), std::string::npos);
  EXPECT_EQ(trials, 2);
  choose({made_up("2", "a newer driver")});
  EXPECT_EQ(trials, 3);
  trial.conditions = "eight threads";
  choose({made_up("2", "a newer driver")});
  EXPECT_EQ(trials, 4);
  EXPECT_EQ(repeat_trial(made_up("0.5"), trial), "it has 50% of the CPU's speed, and needs 120% to be chosen");
}

TEST_F(Choice, ALackOfMemoryIsNotRemembered) {
  for (int i = 0; i < 2; ++i) EXPECT_TRUE(choose({made_up("full")}).starts_with("cpu "));
  EXPECT_EQ(trials, 2);
}

TEST_F(Choice, ATrialThatEndedTheProgramIsNotRepeatedUnasked) {
  EXPECT_THROW(choose_by_trial(std::vector{made_up("crashing")}, trial), std::bad_alloc);
  const std::string outcome = choose({made_up("crashing")});
  EXPECT_TRUE(outcome.starts_with("cpu ")) << outcome;
  EXPECT_NE(outcome.find("its trial did not finish; `qwick doctor` tries it again"), std::string::npos) << outcome;
}

// Who wins is a matter of timing: PoCL beats a sanitized build.
TEST_F(Choice, TheRealTrialMeasuresASoundDeviceOnce) {
  Adapter device = tested_adapter();
  if (device.facts.kind != DeviceKind::kSoftware) GTEST_SKIP() << "this one is a GPU";
  device.facts.kind = DeviceKind::kIntegrated;
  trial = trial_against_cpu(choose_threads(0), {.folder = utf8_of(folder.path())});
  const std::string outcome = choose({device});
  if (outcome.find("unknown target CPU") != std::string::npos) GTEST_SKIP() << "this PoCL does not know the processor";
  EXPECT_NE(outcome.find("% of the CPU's speed"), std::string::npos) << outcome;
  const std::string second_outcome = choose({device});
  EXPECT_EQ(second_outcome.starts_with("cpu "), outcome.starts_with("cpu "));
  EXPECT_EQ(second_outcome.find("qwick: trying"), std::string::npos) << second_outcome;
}

// It has the speed of a device that does nothing.
class IdleDevice final : public khronos::Device {
 public:
  using Device::Device;
  std::uint64_t free_bytes() const override { return UINT32_MAX; }
  khronos::Buffer allocate(size_t /*bytes*/) override { return {}; }
  void release(khronos::Buffer /*buffer*/) noexcept override {}
  void execute(const khronos::Submission& /*submission*/) override {}
  khronos::Pipeline compile(const khronos::Program& /*program*/) override { return {}; }
};

TEST_F(Choice, AFastDeviceThatComputesWronglyFailsTheRealTrial) {
  const Adapter device = {tested_adapter().facts,
                          [](const auto& facts, const auto& /*cache*/) { return std::make_shared<IdleDevice>(facts); }};
  trial = trial_against_cpu(choose_threads(0), {.folder = utf8_of(folder.path())});
  const std::string outcome = choose({device});
  EXPECT_TRUE(outcome.starts_with("cpu ")) << outcome;
  EXPECT_NE(outcome.find("it failed its self-test: linear_f32 is off by"), std::string::npos) << outcome;
}

TEST(Devices, ArePickedByNumberOrByAPartOfTheName) {
  const std::vector devices = {made_up("Intel(R) Graphics (ADL-N)"), made_up("AMD Radeon 780M"), made_up("Mali-G720")};
  for (const auto& [wanted, index] : std::map<std::string, int>{{"", 0}, {"2", 2}, {"radeon", 1}, {"780", 1}}) {
    EXPECT_EQ(pick_device(devices, wanted).facts.name, devices[index].facts.name) << wanted;
  }
  for (const char* wanted : {"3", "Adreno"}) {
    EXPECT_TRUE(fails_with(ErrorKind::kInvalidArgument, "1: AMD Radeon 780M (vulkan, integrated); 2: Mali",
                           [&] { pick_device(devices, wanted); }));
  }
}

}  // namespace
}  // namespace qwick::test
