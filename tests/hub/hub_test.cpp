#include "hub/hub.h"
#include "base/strings/percent_coding.h"

#include <gtest/gtest.h>

#include "hub/checksum.h"
#include "hub/selection.h"
#include "hub/store.h"
#include "support/environment.h"
#include "support/errors.h"
#include "support/files.h"
#include "support/system.h"

namespace qwick::test {
namespace {

TEST(HubName, IsOwnerNameAndPerhapsAVariant) {
  for (const char* text : {"Qwen/Qwen3.5-2B", "unsloth/Qwen3.5-2B-GGUF:UD-Q4_K_XL", "a/b:small.gguf"}) {
    EXPECT_TRUE(is_hub_name(text)) << text;
  }
  for (const char* text : {"", "qwen", "/a/b", "./b", "../b", "a/..", "a/b/", "a/b/c", "~/b", "a/b c", "a/b?x",
                           "a/b:", "a/b:c:d", "a/b:../c", "models/small.gguf", "model/config.json"}) {
    EXPECT_FALSE(is_hub_name(text)) << text;
  }
}

TEST(Store, IsInTheLocalApplicationDataOnWindows) {
  if (!kIsWindows) GTEST_SKIP() << "only Windows has that folder";
  ScopedVariable local("LOCALAPPDATA", "C:/安/Local"), home("USERPROFILE", "C:/安"), store("QWICK_HOME", "~/models");
  const ScopedVariable caches("XDG_CACHE_HOME", std::nullopt);
  EXPECT_EQ(utf8_of(store_root()), "C:/安/models");
  store.set(std::nullopt);
  EXPECT_EQ(utf8_of(store_root()), "C:/安/Local/qwick");
  EXPECT_EQ(utf8_of(user_cache_folder().value_or("")), "C:/安/.cache");
}

TEST(Store, FollowsTheEnvironment) {
  if (kIsWindows) GTEST_SKIP() << "these are Linux's folders";
  ScopedVariable home("HOME", "/home/ann"), caches("XDG_CACHE_HOME", "/caches"), store("QWICK_HOME", "~/models");
  EXPECT_EQ(store_root(), "/home/ann/models");
  store.set("");
  EXPECT_EQ(store_root(), "/caches/qwick");
  caches.set(std::nullopt);
  EXPECT_EQ(converted_models_folder(), "/home/ann/.cache/qwick/converted");
  home.set(std::nullopt);
  EXPECT_TRUE(fails_with(ErrorKind::kInvalidArgument, "QWICK_HOME", [] { store_root(); }));
  EXPECT_EQ(store_root({.folder = "/elsewhere"}), "/elsewhere");
}

TEST(Checksum, AgreesWithGitAndSha256sum) {
  const TemporaryFolder folder;
  write_file(folder / "file", "hello\n");
  const auto has = [&](const Checksum& checksum) {
    return has_checksum(File::open_to_read(folder / "file"), checksum, [](std::uint64_t /*done*/) {});
  };
  EXPECT_TRUE(has({Checksum::Kind::kGitBlob, "ce013625030ba8dba906f756967f9e9ca394464a"}));
  EXPECT_TRUE(has({Checksum::Kind::kSha256, "5891b5b522d5df086d0ff0b110fbd9d21bb4fc7163af34d08286a2e846f6be03"}));
  EXPECT_FALSE(has({Checksum::Kind::kSha256, ""}));
}

std::string choose(const std::string& variant, const FileNames& files) {
  return choose_files({"a/b", variant}, files).model;
}

TEST(GgufChoice, MatchesTheWholeQuantisationAndNeverAProjector) {
  const FileNames files = {"README.md",      "mmproj-F16.gguf",     "M-2B-BF16.gguf",       "M-2B-IQ4_NL.gguf",
                           "M-2B-Q4_0.gguf", "M-2B-UD-Q4_K_M.gguf", "M-2B-UD-Q4_K_XL.gguf", "M-2B-Q4_K_M.gguf",
                           "sub/m.q8_0.gguf"};
  EXPECT_EQ(choose("", files), "M-2B-Q4_K_M.gguf");
  EXPECT_EQ(choose("q4_k_m", files), "M-2B-Q4_K_M.gguf");
  EXPECT_EQ(choose("UD-Q4_K_M", files), "M-2B-UD-Q4_K_M.gguf");
  EXPECT_EQ(choose("Q4_K_XL", files), "M-2B-UD-Q4_K_XL.gguf");
  EXPECT_EQ(choose("", {"M-Q8_0.gguf", "M-UD-Q4_K_M.gguf"}), "M-UD-Q4_K_M.gguf");
  EXPECT_EQ(choose("", {"M-Q2_K.gguf", "M-UD-Q4_K_XL.gguf", "M-MXFP4_MOE.gguf"}), "M-UD-Q4_K_XL.gguf");
  EXPECT_EQ(choose("", {"M-UD-IQ1_S.gguf", "M-UD-Q2_K_XL.gguf", "M-UD-Q3_K_XL.gguf"}), "M-UD-Q3_K_XL.gguf");
  EXPECT_EQ(choose("Q8_0", files), "sub/m.q8_0.gguf");
  for (const char* variant : {"F16", "Q4_K", "Q4_NL"}) {
    EXPECT_TRUE(fails_with(ErrorKind::kNotFound, ":BF16 :IQ4_NL :Q4_0", [&] { choose(variant, files); })) << variant;
  }
}

TEST(GgufChoice, NeverTakesADrafterForTheModel) {
  for (const std::string drafter : {"mtp", "MTP/mtp", "dflash", "dspark", "eagle3"}) {
    const FileNames files = {drafter + "-M-Q4_0.gguf", drafter + "-M-Q8_0.gguf", "M-MTP-Q8_0.gguf"};
    EXPECT_EQ(choose("", files), "M-MTP-Q8_0.gguf") << drafter;
    EXPECT_EQ(choose("Q8_0", files), "M-MTP-Q8_0.gguf") << drafter;
  }
}

TEST(GgufChoice, FallsBackOrExplains) {
  EXPECT_EQ(choose("", {"m-f16.gguf", "m-q8_0.gguf"}), "m-q8_0.gguf");
  EXPECT_EQ(choose("", {"model.gguf", "mmproj.gguf"}), "model.gguf");
  const FileNames two_sizes = {"big-Q4_0.gguf", "small-Q4_0.gguf"};
  EXPECT_TRUE(fails_with(ErrorKind::kInvalidArgument, ":small-Q4_0.gguf", [&] { choose("Q4_0", two_sizes); }));
  EXPECT_EQ(choose("small-Q4_0.gguf", two_sizes), "small-Q4_0.gguf");
  FileNames split = {"m-Q8_0-00001-of-00002.gguf", "m-Q8_0-00002-of-00002.gguf"};
  EXPECT_EQ(choose_files({"a/b", "Q8_0"}, split).files, split);
  EXPECT_TRUE(fails_with(ErrorKind::kBadModel, "lacks m-Q8_0-00002", [&] { choose("Q8_0", {split[0]}); }));
  split.emplace_back("m-Q8_0.gguf");
  EXPECT_EQ(choose("Q8_0", split), "m-Q8_0.gguf");
  EXPECT_TRUE(fails_with(ErrorKind::kUnsupported, "neither", [] { choose("", {"pytorch_model.bin"}); }));
  EXPECT_TRUE(fails_with(ErrorKind::kNotFound, "--quant", [] { choose("Q4_0", {"model.safetensors"}); }));
}

TEST(GgufChoice, BringsTheMtpHeadThatLiesBeside) {
  const FileNames files = {"M-Q4_0.gguf", "M-Q8_0.gguf", "mtp-M-BF16.gguf", "mtp-M-Q8_0.gguf", "mtp-Other-Q4_0.gguf"};
  EXPECT_EQ(choose_files({"a/b", "Q8_0"}, files).files, (FileNames{"M-Q8_0.gguf", "mtp-M-Q8_0.gguf"}));
  EXPECT_EQ(choose_files({"a/b", "Q4_0"}, files).files, (FileNames{"M-Q4_0.gguf", "mtp-M-BF16.gguf"}));
}

TEST(ExportChoice, PrefersTheFolderForTheCpu) {
  const FileNames files = {"config.json",
                           "gpu/int4/genai_config.json",
                           "gpu/int4/model.onnx",
                           "cpu_and_mobile/rtn/README.md",
                           "cpu_and_mobile/rtn/genai_config.json",
                           "cpu_and_mobile/rtn/model.onnx"};
  EXPECT_EQ(choose_files({"a/b", ""}, files).files, FileNames(files.end() - 2, files.end()));
  EXPECT_EQ(choose("int4", files), "gpu/int4");
  EXPECT_TRUE(fails_with(ErrorKind::kNotFound, ":int4 :rtn", [&] { choose("npu", files); }));
}

TEST(Store, GivesEachRevisionOneFolderInside) {
  const Site& site = site_of(Hub::kModelScope);
  for (const char* revision : {"", "main", "master"}) EXPECT_EQ(revision_folder(site, revision), "main");
  EXPECT_EQ(revision_folder(site, "refs/pr/../1%"), "@refs%2Fpr%2F..%2F1%25");
  EXPECT_EQ(percent_decode("refs%2Fpr%2F..%2F1%25"), "refs/pr/../1%");
  EXPECT_TRUE(fails_with(ErrorKind::kInvalidArgument, "branch", [&] { revision_folder(site, ".."); }));
}

TEST(Shards, ComeFromTheIndexAndStayInTheFolder) {
  const TemporaryFolder folder;
  const std::string index = "model.safetensors.index.json";
  EXPECT_EQ(shard_names(folder.path(), {"model.safetensors"}), FileNames{"model.safetensors"});
  write_file(folder / index, R"({"weight_map": {"a": "outside.safetensors", "b": "mtp", "c": "mtp"}})");
  EXPECT_EQ(shard_names(folder.path(), {index}), (FileNames{"mtp", "outside.safetensors"}));
  for (const char* shard :
       {R"("../x")", R"("/x")", R"("a/../../x")", R"(".receipts/x")", R"("x\u0000")", R"("")", "7"}) {
    write_file(folder / index, fmt::format(R"({{"weight_map": {{"a": {}}}}})", shard));
    EXPECT_TRUE(fails_with(ErrorKind::kBadModel, "file", [&] { shard_names(folder.path(), {index}); })) << shard;
  }
}

}  // namespace
}  // namespace qwick::test
