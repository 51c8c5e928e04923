#include "runners/worker.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "base/atomic_file.h"
#include "base/interrupt.h"
#include "base/mapped_file.h"
#include "support/errors.h"
#include "support/graphs.h"
#include "support/onnxruntime.h"

namespace burnish {
namespace {

using namespace std::chrono_literals;
using Inputs = std::vector<NamedTensor>;

class Workers : public OnnxRuntimeTest {
 protected:
  RunnerSpec spec() const {
    Builder b;
    const ValueId x = b.input("x", floats({Dim::symbol("rows"), 2}));
    b.limit_dim("rows", {1 << 22, "the table"});
    b.output("positive", b.op("Relu", {x}));
    b.output("same", x);
    return {.file = write(b.finish()), .ort = options_};
  }

  // Starts a shell script as the worker.
  std::unique_ptr<Worker> start(const std::string& script, std::chrono::duration<double> timeout = 60s) const {
    const std::filesystem::path file = folder_.path() / "a worker";
    write_file(file, text("#!/bin/sh\nulimit -c 0\necho $$ > '{}/id'\n{}\n", folder_.path(), script));
    permissions(file, std::filesystem::perms::owner_all);
    return start_worker(spec(), {file, timeout});
  }
  std::unique_ptr<Worker> start_real() const { return start(text("exec '{}'", BURNISH_TEST_WORKER)); }

  pid_t process_id() const { return std::stoi(read_file(folder_.path() / "id")); }
  bool process_exists() const { return kill(process_id(), 0) == 0; }

  /// Far more than a socket holds at once.
  Inputs large_ = {{"x", random_tensor({300'000, 2}, 1)}};
  Inputs small_ = {{"x", random_tensor({3, 2}, 1)}};
};

TEST_F(Workers, AnswerAsTheRunnerDoesInThisProcess) {
  const auto local = open_runner(spec());
  const auto worker = start_real();
  EXPECT_EQ(worker->runtime(), "onnxruntime");
  EXPECT_EQ(worker->device(), local->device());
  EXPECT_EQ(to_string(worker->signature().inputs[0].type), "float32[rows, 2]");
  EXPECT_EQ(worker->signature().dim_limits.at("rows").meaning, "the table");
  for (const Inputs& inputs : {large_, small_, Inputs{{"x", random_tensor({0, 2}, 1)}}}) {
    EXPECT_TRUE(matches(worker->run(inputs), local->run(inputs)));
  }
  EXPECT_TRUE(matches(worker->run(small_, std::vector<std::string>{"same"}), {small_[0].tensor}));
}

TEST_F(Workers, TimeAndProfileCalls) {
  options_.profiling = true;
  const auto worker = start_real();
  const std::vector<double> seconds = worker->time(small_, {}, 3);
  EXPECT_EQ(seconds.size(), 3);
  EXPECT_GT(std::ranges::min(seconds), 0);
  Profile profile;
  for (int call = 0; call < 2; ++call) worker->run(small_, {}, {.profile = &profile});
  EXPECT_EQ(profile.operators["Relu"].calls, 2);
}

TEST_F(Workers, PassOnErrorsAndKeepServing) {
  const auto worker = start_real();
  EXPECT_ERROR(worker->time({}, {}, 1), "the input 'x' is missing");
  EXPECT_EQ(worker->run(small_).size(), 2);
  options_.providers = {{"abacus"}};
  EXPECT_ERROR(start_real(), "has no provider 'abacus'");
}

TEST_F(Workers, SayHowTheyEnded) {
  EXPECT_ERROR(start("echo 'no luck' >&2; exit 3"),
               "the worker process exited with code 3; its last output was: no luck");
  EXPECT_ERROR(start("kill -SEGV $$"), "crashed with signal 11 (Segmentation fault)");
  EXPECT_ERROR(start("kill -KILL $$"), "ran out of memory");
  EXPECT_ERROR(start("seq 200000; exit 1"), "199999\n200000");
  EXPECT_ERROR(start("sleep 60 & exit 4"), "exited with code 4");
  EXPECT_ERROR(start("printf 'not a message' >&3"), "exited with code 0");
  EXPECT_ERROR(start_worker(spec(), {folder_.path() / "absent"}), "absent': No such file or directory");
}

TEST_F(Workers, AreStoppedAtTheirTimeLimit) {
  for (const char* script : {"sleep 60", "yes", "exec 3>&-; sleep 60"}) {
    EXPECT_ERROR(start(script, 100ms), "passed its time limit of 0.1 s");
  }
}

TEST_F(Workers, ThatDiedBetweenCallsFailEveryLaterOne) {
  const auto worker = start_real();
  kill(process_id(), SIGABRT);
  EXPECT_ERROR(worker->run(large_), "crashed with signal 6");
  EXPECT_ERROR(worker->time(small_, {}, 1), "crashed with signal 6");
}

TEST_F(Workers, AreOutOfTheTerminalsReachButEndOnAnInterrupt) {
  const auto worker = start_real();
  EXPECT_NE(getpgid(process_id()), getpgrp());
  kill(process_id(), SIGSTOP);
  const InterruptScope scope;
  const std::jthread user([] {
    std::this_thread::sleep_for(50ms);
    std::raise(SIGINT);
  });
  EXPECT_THROW(worker->run(small_), Interrupted);
  EXPECT_FALSE(process_exists());
}

TEST_F(Workers, OutliveTheThreadThatStartedThemButNotTheirObject) {
  std::unique_ptr<Worker> worker;
  std::thread([&] { worker = start_real(); }).join();
  EXPECT_EQ(worker->run(small_).size(), 2);
  worker.reset();
  EXPECT_FALSE(process_exists());
}

TEST_F(Workers, EndWhenTheirParentIsKilledInTheMiddleOfACall) {
  prctl(PR_SET_CHILD_SUBREAPER, 1);  // So that this process inherits the orphan, and can wait for it.
  const pid_t parent = fork();
  if (parent == 0) {
    const auto worker = start_real();
    ualarm(100'000, 0);
    worker->time(large_, {}, INT32_MAX);
    _exit(1);
  }
  int status = -1;
  waitpid(parent, &status, 0);
  EXPECT_EQ(WTERMSIG(status), SIGALRM);
  EXPECT_EQ(waitpid(process_id(), &status, 0), process_id());
  EXPECT_EQ(status, 0);
  prctl(PR_SET_CHILD_SUBREAPER, 0);
}

}  // namespace
}  // namespace burnish
