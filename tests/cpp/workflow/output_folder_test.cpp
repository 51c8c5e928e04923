#include "workflow/output/output_folder.h"

#include <thread>

#include "base/atomic_file.h"
#include "base/mapped_file.h"
#include "base/temporary_folder.h"
#include "support/errors.h"

namespace burnish {
namespace {

namespace fs = std::filesystem;
using Files = std::map<std::string, std::string>;

class OutputFolderTest : public testing::Test {
 protected:
  void publish(const Files& files, Progress& progress) const {
    OutputFolder output(folder_, progress);
    std::vector<fs::path> names;
    for (const auto& [name, contents] : files) {
      names.emplace_back(name);
      write_file(output.stage(name), contents);
    }
    output.claim(names);
    output.publish();
  }
  void publish(const Files& files) { publish(files, progress_); }

  // Without the record. An empty folder shows as one.
  Files contents() const {
    Files files;
    for (const auto& entry : fs::recursive_directory_iterator(folder_)) {
      const std::string name = entry.path().lexically_relative(folder_);
      if (entry.is_regular_file() && name != ".burnish-files") files[name] = read_file(entry);
      if (entry.is_directory() && fs::is_empty(entry)) files[name] = "(folder)";
    }
    return files;
  }

  TemporaryFolder root_;
  fs::path folder_ = root_.path() / "new" / "出 力";
  Progress progress_{true};
};

TEST_F(OutputFolderTest, ARerunReplacesItsOwnFilesAndNoOthers) {
  publish({{"model", "1"}, {"model data", "1"}, {"a/b/stale", "1"}, {"shared/stale", "1"}});
  write_file(folder_ / "notes", "mine");
  write_file(folder_ / "shared/notes", "mine");
  publish({{"model", "2"}, {"c/new", "2"}});
  EXPECT_EQ(contents(), (Files{{"model", "2"}, {"c/new", "2"}, {"notes", "mine"}, {"shared/notes", "mine"}}));
  EXPECT_TRUE(progress_.warnings().empty());
}

TEST_F(OutputFolderTest, NothingShowsUntilItIsPublished) {
  const auto abandon = [&] {
    OutputFolder output(folder_, progress_);
    write_file(output.stage("model"), "2");
  };
  abandon();
  EXPECT_TRUE(fs::is_empty(root_.path()));
  publish({{"model", "1"}});
  abandon();
  EXPECT_EQ(contents(), (Files{{"model", "1"}}));
}

TEST_F(OutputFolderTest, RefusesToOverwriteAnothersFile) {
  publish({{"model", "1"}});
  write_file(folder_ / "config", "mine");
  EXPECT_ERROR(publish({{"model", "2"}, {"config", "2"}}), "config' is in the way");
  EXPECT_ERROR(publish({{"config/inner", "2"}}), "config' is in the way");
  EXPECT_EQ(contents(), (Files{{"model", "1"}, {"config", "mine"}}));
}

TEST_F(OutputFolderTest, NoticesAFileThatArrivesDuringTheRun) {
  OutputFolder output(folder_, progress_);
  write_file(output.stage("model"), "1");
  write_file(folder_ / "model", "mine");
  EXPECT_ERROR(output.publish(), "is in the way");
}

TEST_F(OutputFolderTest, AnEditedFileIsReplacedWithAWarningAndNeverRemoved) {
  publish({{"config", "1"}, {"extra", "1"}});
  write_file(folder_ / "config", "edited");
  write_file(folder_ / "extra", "edited");
  publish({{"config", "2"}});
  EXPECT_EQ(contents(), (Files{{"config", "2"}, {"extra", "edited"}}));
  ASSERT_EQ(progress_.warnings().size(), 1);
  EXPECT_TRUE(progress_.warnings()[0].contains("config' has changed"));
}

TEST_F(OutputFolderTest, StaysInsideTheFolder) {
  publish({{"pooling/config", "1"}});
  const fs::path elsewhere = root_.path() / "elsewhere";
  fs::rename(folder_ / "pooling", elsewhere);
  fs::create_directory_symlink(elsewhere, folder_ / "pooling");
  EXPECT_ERROR(publish({{"pooling/config", "2"}}), "pooling' is in the way");
  EXPECT_ERROR(publish({{"../config", "2"}}), "outside the output folder");
  publish({{"model", "2"}});
  EXPECT_EQ(read_file(elsewhere / "config"), "1");
}

TEST_F(OutputFolderTest, ClearsWhatAKilledRunLeft) {
  fs::create_directories(folder_ / ".burnish-staging/output");
  write_file(folder_ / ".burnish-staging/output/debris", "0");
  write_file(folder_ / ".burnish-lock", "");
  publish({{"model", "1"}});
  EXPECT_EQ(contents(), (Files{{"model", "1"}}));
}

TEST_F(OutputFolderTest, RunsAtOnceTakeTurns) {
  const auto files_of = [](const std::string& run) { return Files{{"model", run}, {"only " + run, run}}; };
  std::vector<std::jthread> runs;
  for (const char* run : {"a", "b", "c", "d"}) {
    runs.emplace_back([&, run] {
      Progress progress(true);
      {
        const OutputFolder abandoned(folder_, progress);
      }
      publish(files_of(run), progress);
    });
  }
  runs.clear();
  EXPECT_EQ(contents(), files_of(read_file(folder_ / "model")));
}

TEST_F(OutputFolderTest, AnOutputThatHoldsTheInputIsRefused) {
  const fs::path input = folder_ / "checkpoint";
  const fs::path link = root_.path() / "link";
  fs::create_directories(input);
  fs::create_directory_symlink(folder_, link);
  for (const fs::path& output : {input, input / "", input / "..", folder_, root_.path(), link, input / "absent/.."}) {
    EXPECT_ERROR(check_apart(input, output), "is or holds the input") << output;
  }
  EXPECT_ERROR(check_apart(link / "checkpoint", folder_.parent_path()), "is or holds the input");
  EXPECT_NO_THROW(check_apart(input, input / "onnx"));
  EXPECT_NO_THROW(check_apart(input, folder_ / "check"));
}

}  // namespace
}  // namespace burnish
