// Each file in findings/TARGET/ once made that target crash, hang or misbehave. A `.txt` beside it has words of the
// error that it must give. One with none is sound, and must be read.
#include <gmock/gmock.h>

#include "base/error.h"
#include "base/mapped_file.h"
#include "fuzz/targets.h"
#include "measure/text_file.h"

namespace burnish {
namespace {

namespace fs = std::filesystem;

TEST(Findings, AreReadOrRefusedWithTheirCause) {
  int count = 0;
  for (const fs::path& file : fs::recursive_directory_iterator(BURNISH_TEST_FINDINGS)) {
    if (file.extension() != ".bin") continue;
    SCOPED_TRACE(file);
    ++count;
    const auto read = [&] { fuzz::targets().at(file.parent_path().filename().native())(read_file(file)); };
    if (const fs::path cause = fs::path(file).replace_extension(".txt"); fs::exists(cause)) {
      EXPECT_THAT(read, testing::ThrowsMessage<Error>(testing::HasSubstr(std::string(trimmed(read_file(cause))))));
    } else {
      EXPECT_NO_THROW(read());
    }
  }
  EXPECT_GT(count, 0);
}

}  // namespace
}  // namespace burnish
