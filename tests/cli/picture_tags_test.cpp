#include "cli/conversation/picture_tags.h"

#include <gtest/gtest.h>

#include "support/errors.h"

namespace qwick::cli {
namespace {

TEST(PictureTags, LeaveTheTextAndTheirPlacesInIt) {
  const auto [text, tags] =
      find_picture_tags("<img>a.png</img>Or <img> <hw>280, 420</hw> 'my b.jpg' </img><img>c<hw>1,2</hw></img>?");
  EXPECT_EQ(text, "Or ?");
  EXPECT_EQ(tags, (std::vector<PictureTag>{{0, "a.png"}, {3, "my b.jpg", 280, 420}, {3, "c", 1, 2}}));
}

TEST(PictureTags, TalkOfHtmlStaysText) {
  for (const std::string text : {"What is <img> for?", "</img> then <img>", "<img src=\"a.png\"></img>"}) {
    const TaggedText tagged = find_picture_tags(text + "<img>b</img>");
    EXPECT_EQ(tagged.text, text);
    EXPECT_EQ(tagged.tags, (std::vector<PictureTag>{{text.size(), "b"}}));
  }
}

TEST(PictureTags, ABadOneSaysWhatIsWrong) {
  for (const std::string size : {"<hw>280</hw>", "<hw>1,2,3</hw>", "<hw>0,5</hw>", "<hw>a,b</hw>", "<hw>1,2"}) {
    EXPECT_TRUE(test::fails_with(ErrorKind::kInvalidArgument, "a height and a width",
                                 [&] { find_picture_tags("<img>a" + size + "</img>"); }));
  }
  EXPECT_TRUE(
      test::fails_with(ErrorKind::kInvalidArgument, "names no file", [] { find_picture_tags("<img> </img>"); }));
}

}  // namespace
}  // namespace qwick::cli
