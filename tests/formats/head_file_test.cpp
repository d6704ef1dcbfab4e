#include "formats/head_file.h"

#include "formats/fixtures.h"
#include "quant/coarse_builder.h"

namespace qwick::test {
namespace {

class StoredHead : public testing::Test {
 protected:
  void SetUp() override {
    for (ThreadPool pool(1); !builder.is_done();) builder.advance(pool);
    HeadFile::write(path, model.output_head(), builder.result(), {1000, 999, 0.75F});
  }
  bool is_usable() const {
    const std::optional<HeadFile> file = HeadFile::open(path, model.output_head());
    return file && file->read_copy();
  }

  const TemporaryFolder folder;
  const std::filesystem::path path = HeadFile::path_beside(folder / "model.qwick");
  const ModelFile model = open_converted(checkpoint_path("qwen3"));
  CoarseBuilder builder{model.output_head()};
};

TEST_F(StoredHead, ComesBackAsItWasWritten) {
  const HeadFile file = HeadFile::open(path, model.output_head()).value();
  EXPECT_EQ(std::tuple(file.recall().positions, file.recall().top_tokens, file.recall().top_mass),
            std::tuple(1000, 999, 0.75F));
  const CoarseMatrix copy = file.read_copy().value();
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
  EXPECT_FALSE(HeadFile::open(path, open_converted(checkpoint_path("qwen3"), Quantization::kQ8).output_head()));
}

}  // namespace
}  // namespace qwick::test
