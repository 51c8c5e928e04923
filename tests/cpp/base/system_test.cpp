#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <fstream>
#include <thread>

#include "base/atomic_file.h"
#include "base/cpu.h"
#include "base/interrupt.h"
#include "base/mapped_file.h"
#include "base/shared_library.h"
#include "base/temporary_folder.h"
#include "base/thread_pool.h"
#include "support/errors.h"

namespace burnish {
namespace {

namespace fs = std::filesystem;

// The wait status of a forked child that runs `work`.
int status_of_fork(FunctionRef<bool()> work) {
  const pid_t child = fork();
  if (child == 0) _exit(work() ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

class Files : public testing::Test {
 protected:
  auto file_count() const { return std::distance(fs::directory_iterator(folder_.path()), {}); }

  TemporaryFolder folder_;
  fs::path path_ = folder_.path() / "模型 é.bin";
};

TEST_F(Files, AppearWholeOnCommit) {
  write_file(path_, "old");
  const std::string large((5 << 20) + 1, 'x');
  AtomicFile file(path_);
  file.write("new");
  file.pad_to(8);
  file.write(large);
  EXPECT_EQ(file.size(), 8 + large.size());
  EXPECT_EQ(read_file(path_), "old");
  file.commit();
  EXPECT_TRUE(read_file(path_) == std::string("new\0\0\0\0\0", 8) + large);
  EXPECT_EQ(file_count(), 1);
}

TEST_F(Files, LeaveNothingWhenAbandonedOrInterrupted) {
  AtomicFile(path_).write(std::string(3 << 20, 'x'));
  const InterruptScope scope;
  std::raise(SIGINT);
  EXPECT_THROW(write_file(path_, "text"), Interrupted);
  EXPECT_EQ(file_count(), 0);
}

TEST_F(Files, NameThePathAndTheCauseOfAFailure) {
  EXPECT_ERROR(write_file(path_ / "inner", ""), "模型 é.bin/inner': No such file or directory");
  EXPECT_ERROR(MappedFile(path_), "模型 é.bin': No such file or directory");
  EXPECT_ERROR(MappedFile(folder_.path()), "not a regular file");
  EXPECT_ERROR(SharedLibrary(path_), "模型 é.bin: cannot open shared object file");
  fs::create_directory(path_);
  EXPECT_ERROR(write_file(path_, ""), "Is a directory");
  EXPECT_EQ(file_count(), 1);
}

TEST_F(Files, AreMappedWithCheckedRanges) {
  write_file(path_, "abcdef");
  const MappedFile file(path_);
  file.release(file.range(2, 3));
  EXPECT_EQ(file.range(2, 4)[0], std::byte{'c'});
  EXPECT_TRUE(file.range(6, 0).empty());
  EXPECT_ERROR(file.range(2, 5), "truncated");
  EXPECT_ERROR(file.range(-1, 1), "truncated");
  EXPECT_ERROR(file.range(1, INT64_MAX), "truncated");
  write_file(path_, "");
  EXPECT_EQ(MappedFile(path_).size(), 0);
}

TEST_F(Files, StayMappedWhenReplacedButNoticeAnOverwrite) {
  write_file(path_, "first");
  const MappedFile replaced(path_);
  write_file(path_, "second");
  EXPECT_NO_THROW(replaced.check_unchanged());
  EXPECT_EQ(replaced.bytes()[0], std::byte{'f'});
  const MappedFile overwritten(path_);
  std::ofstream(path_) << "third";
  EXPECT_ERROR(overwritten.check_unchanged(), "was overwritten");
}

class Cgroups : public Files {
 protected:
  void set(const fs::path& setting, std::string_view contents) {
    fs::create_directories(folder_.path() / setting.parent_path());
    write_file(folder_.path() / setting, contents);
  }
  int limit(const std::string& membership) { return cgroup_core_limit(folder_.path(), membership).value_or(0); }
};

TEST_F(Cgroups, VersionTwoTakesTheTightestAncestorAndRoundsUp) {
  set("cpu.max", "max 100000\n");
  EXPECT_EQ(limit("0::/\n"), 0);
  set("pod/cpu.max", "250000 100000\n");
  set("pod/job/cpu.max", "800000 100000\n");
  EXPECT_EQ(limit("0::/pod/job\n"), 3);
  set("cpu.max", "50000 100000\n");
  EXPECT_EQ(limit("0::/a/group/outside/the/container\n"), 1);
}

TEST_F(Cgroups, VersionOneReadsOnlyTheCpuController) {
  for (const fs::path group : {"cpu,cpuacct", "cpu,cpuacct/job", "cpuset"})
    set(group / "cpu.cfs_period_us", "100000\n");
  set("cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  set("cpu,cpuacct/job/cpu.cfs_quota_us", "400000\n");
  set("cpuset/cpu.cfs_quota_us", "100000\n");
  EXPECT_EQ(limit("5:cpuset:/\n4:cpu,cpuacct:/job\n1:name=systemd:/job\n"), 4);
  EXPECT_EQ(limit("4:cpu,cpuacct:/\n"), 0);
  EXPECT_EQ(limit(""), 0);
}

// Whether each task runs once, and no two threads use one number at the same time.
bool runs_each_task_once(ThreadPool& pool, int64_t count) {
  std::vector<std::atomic<int>> runs(count);
  std::vector<std::atomic<bool>> busy(pool.size());
  pool.parallel_for(count, [&](int64_t task, int thread) {
    runs[task] += busy.at(thread).exchange(true) ? 2 : 1;
    busy[thread] = false;
  });
  return std::ranges::all_of(runs, [](const std::atomic<int>& times) { return times == 1; });
}

TEST(ThreadPool, RunsEachTaskOnce) {
  for (const int threads : {1, 2, 5}) {
    ThreadPool pool(threads);
    for (int64_t count = 0; count < 200; ++count) ASSERT_TRUE(runs_each_task_once(pool, count));
  }
  EXPECT_ERROR(ThreadPool(-1), "threads must be from 1");
}

TEST(ThreadPool, WakesSleepingWorkers) {
  ThreadPool pool(2);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  std::atomic<int> arrived = 0;
  pool.parallel_for(2, [&](int64_t, int) {
    // Ends only when both tasks are running at once.
    for (++arrived; arrived < 2;) std::this_thread::yield();
  });
  EXPECT_EQ(arrived, 2);
}

TEST(ThreadPool, ServesConcurrentAndNestedCallers) {
  ThreadPool pool(3);
  std::atomic<int> failures = 0;
  const auto check = [&](int64_t count, int) { failures += runs_each_task_once(pool, count) ? 0 : 1; };
  std::vector<std::jthread> callers;
  callers.reserve(4);
  for (int caller = 0; caller < 4; ++caller) {
    callers.emplace_back([&] {
      for (int count = 0; count < 300; ++count) check(count, 0);
      pool.parallel_for(20, check);
    });
  }
  callers.clear();
  EXPECT_EQ(failures, 0);
}

TEST(ThreadPool, WorksAndEndsInAForkedChild) {
  auto pool = std::make_unique<ThreadPool>(3);
  ASSERT_TRUE(runs_each_task_once(*pool, 50));
  const int status = status_of_fork([&] {
    const bool worked = runs_each_task_once(*pool, 50);
    pool.reset();
    return worked;
  });
  EXPECT_EQ(status, 0);
}

TEST(Interrupt, LastsUntilTheOutermostScopeEnds) {
  {
    const InterruptScope outer;
    {
      const InterruptScope inner;
      std::raise(SIGTERM);
    }
    EXPECT_THROW(check_interrupt(), Interrupted);
  }
  EXPECT_NO_THROW(check_interrupt());
  EXPECT_EQ(WTERMSIG(status_of_fork([] { return std::raise(SIGTERM) == 0; })), SIGTERM);
}

TEST(Interrupt, LeavesAnIgnoredSignalIgnored) {
  const auto earlier = std::signal(SIGINT, SIG_IGN);
  {
    const InterruptScope scope;
    std::raise(SIGINT);
    EXPECT_NO_THROW(check_interrupt());
  }
  std::signal(SIGINT, earlier);
}

TEST(TemporaryFolder, OneThatAKilledProcessLeftIsRemovedAndNoOther) {
  const TemporaryFolder place;
  const fs::path living = place.path() / "living";
  const fs::path killed = place.path() / "killed";
  const fs::path foreign = place.path() / "burnish-scratch-of-mine";
  fs::create_directory(foreign);
  const auto work = [&] {
    setenv("TMPDIR", place.path().c_str(), 1);  // NOLINT(concurrency-mt-unsafe): the child has one thread.
    const TemporaryFolder held;
    fs::create_directory_symlink(held.path(), living);
    status_of_fork([&] {
      const TemporaryFolder left;
      std::ofstream(left.path() / "model.onnx") << "weights";
      fs::create_directory_symlink(left.path(), killed);
      return raise(SIGKILL) == 0;
    });
    remove_abandoned_folders(place.path());
    const bool spared_while_new = fs::exists(killed);
    for (const fs::path& folder : {living, killed, foreign})
      fs::last_write_time(folder, fs::file_time_type::clock::now() - std::chrono::hours(1));
    remove_abandoned_folders(place.path());
    return spared_while_new && !fs::exists(killed) && fs::exists(living) && fs::exists(foreign);
  };
  EXPECT_EQ(status_of_fork(work), 0);
}

}  // namespace
}  // namespace burnish
