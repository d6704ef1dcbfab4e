#include "formats/model_file/head_file.h"

#include "formats/fixtures.h"
#include "quant/coarse_builder.h"

namespace qwick::test {
namespace {

class StoredHead : public testing::Test {
 protected:
  void SetUp() override { HeadFile::write(path, model, builder.result()); }
  bool is_usable() const { return HeadFile::open(path, model) != nullptr; }

  const TemporaryFolder folder;
  const std::filesystem::path path = HeadFile::path_beside(folder / "model.qwick");
  const ModelFile model = open_converted(checkpoint_path("qwen3"));
  ThreadPool pool{1};
  const CoarseBuilder builder{model.output_head(), pool};
};

TEST_F(StoredHead, ComesBackAsItWasWritten) {
  const std::unique_ptr<HeadFile> file = HeadFile::open(path, model);
  ASSERT_NE(file, nullptr);
  const CoarseMatrix& copy = file->copy();
  EXPECT_TRUE(std::equal(copy.data, copy.data + copy.bytes(), builder.result().data));
}

TEST_F(StoredHead, CountsAsAbsentIfDamagedOrCutAnywhere) {
  const std::string whole = contents_of(path);
  for (size_t place = 0; place < whole.size(); place += place < 64 ? 1 : 401) {
    std::string damaged = whole;
    damaged[place] ^= 1;
    write_file(path, damaged);
    EXPECT_FALSE(is_usable()) << place;
    write_file(path, whole.substr(0, place));
    EXPECT_FALSE(is_usable()) << place;
  }
  write_file(path, whole);
  EXPECT_TRUE(is_usable());
}

TEST_F(StoredHead, IsNotTakenForAnotherHeads) {
  EXPECT_FALSE(HeadFile::open(path, open_converted(checkpoint_path("qwen3"), Quantization::kQ8)));
}

}  // namespace
}  // namespace qwick::test
