#include "names/gguf_names.h"

#include <gtest/gtest.h>

namespace qwick {
namespace {

std::string tower_of(const std::vector<std::string>& files) {
  return find_mmproj_name(files[0], files).value_or("none");
}

TEST(MmprojName, FollowsEachUploadersHabit) {
  EXPECT_EQ(
      tower_of({"M-2B-Q4_0.gguf", "M-2B-UD-Q4_K_XL.gguf", "mmproj-BF16.gguf", "mmproj-F16.gguf", "mmproj-F32.gguf"}),
      "mmproj-F16.gguf");
  EXPECT_EQ(tower_of({"M-2B-Q4_0.gguf", "M-4B-Q4_0.gguf", "mmproj-M-4B-f16.gguf", "mmproj-m_2b-Q8_0.gguf"}),
            "mmproj-m_2b-Q8_0.gguf");
  EXPECT_EQ(tower_of({"M-2B.Q4_0.gguf", "M-4B.Q4_0.gguf", "M-2B.mmproj-f16.gguf"}), "M-2B.mmproj-f16.gguf");
  EXPECT_EQ(tower_of({"BF16/M-BF16-00001-of-00002.gguf", "mtp-M-Q4_0.gguf", "mmproj-model-f16.gguf"}),
            "mmproj-model-f16.gguf");
}

TEST(MmprojName, IsNeverAGuessAmongSeveralModels) {
  EXPECT_EQ(tower_of({"M-2B-Q4_0.gguf", "M-4B-Q4_0.gguf", "mmproj-F16.gguf", "mmproj-M-4B-F16.gguf"}), "none");
  EXPECT_EQ(tower_of({"M-2B-Q4_0.gguf", "other/mmproj-F16.gguf", "mmproj-F16.gguf.partial"}), "none");
}

}  // namespace
}  // namespace qwick
