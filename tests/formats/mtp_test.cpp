#include "formats/fixtures.h"

namespace qwick::test {
namespace {

namespace fs = std::filesystem;

class MtpSource : public testing::Test {
 protected:
  const TemporaryFolder folder;
  const std::string whole = contents_of(checkpoint_path("qwen3_5_moe.gguf"));
  const fs::path model = folder / "Model-UD-Q4_K_XL.gguf";
};

TEST_F(MtpSource, IsCountedApartFromTheWeights) {
  const ModelFile with = open_converted(checkpoint_path("qwen3_5_moe")),
                  without = open_converted(checkpoint_path("qwen3_5"));
  EXPECT_TRUE(with.config().mtp && with.sizes().mtp > 0);
  EXPECT_FALSE(without.config().mtp || without.sizes().mtp > 0);
}

TEST_F(MtpSource, ThatLacksATensorIsLeftOut) {
  write_file(model, replaced(whole, "nextn.hnorm", "nextn.other"));
  EXPECT_FALSE(open_converted(model).config().mtp);
}

TEST_F(MtpSource, MayLieBesideAGguf) {
  write_file(model, replaced(whole, "nextn.eh_proj", "nextn.unknown"));
  const auto has_head = [&] { return open_converted(model).config().mtp; };
  write_file(folder / "mtp-Other-Q8_0.gguf", whole);
  EXPECT_TRUE(list_files(find_source(model)).optional.empty());
  EXPECT_FALSE(has_head());
  write_file(folder / "mtp-Model-Q8_0.gguf", whole);
  EXPECT_TRUE(has_head());
  EXPECT_EQ(list_files(find_source(model)).optional.size(), 1);
  write_file(folder / "mtp-Model-Q8_0.gguf", whole.substr(0, 100));
  EXPECT_FALSE(has_head());
}

TEST_F(MtpSource, WithValuesThatAreNotNumbersIsLeftOut) {
  write_file(model, whole);
  for (const CheckpointTensor& tensor : read_checkpoint(find_source(model)).tensors) {
    if (!tensor.spec.in_mtp || tensor.spec.layer) continue;
    write_file(folder / "damaged.gguf", std::string(whole).replace(tensor.offset, 4, 4, '\xFF'));
    EXPECT_FALSE(open_converted(folder / "damaged.gguf").config().mtp) << tensor.spec.name();
  }
}

TEST(Superseded, FilesTakeTheirCoarseHeadsWithThem) {
  const TemporaryFolder folder;
  for (const char* name : {"m-1.qwick", "m-1.head", "m-2.qwick", "m-2.head", "m-3.qwick.partial", "n-1.head"}) {
    write_file(folder / name, "");
  }
  EXPECT_EQ(find_superseded(folder / "m-2.qwick"),
            (std::vector{folder / "m-1.head", folder / "m-1.qwick", folder / "m-3.qwick.partial"}));
}

}  // namespace
}  // namespace qwick::test
