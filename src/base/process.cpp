// A message on the socket is its length, in 8 bytes, and then its bytes.
#include "base/process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <ctime>
#include <fstream>
#include <thread>
#include <tuple>
#include <utility>

#include "base/environment.h"
#include "base/error.h"
#include "base/interrupt.h"

namespace burnish {
namespace {

constexpr int kChildSocket = 3;
constexpr int kPollMilliseconds = 20;
constexpr std::chrono::seconds kPatienceWithKilled{10};
constexpr size_t kOutputTailBytes = 1000;
/// Received at a time, so that a length from a child with damaged memory cannot exhaust ours.
constexpr uint64_t kPieceBytes = 16 << 20;

// Moves a new descriptor above the numbers that the child's will have, so that setting one cannot close another.
int out_of_the_way(int descriptor) {
  const int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, kChildSocket + 1);
  close(descriptor);
  return moved;
}

void open_socket_pair(int& ours, int& theirs) {
  std::array<int, 2> ends = {-1, -1};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0) {
    ours = out_of_the_way(ends[0]);
    theirs = out_of_the_way(ends[1]);
  }
  if (ours < 0 || theirs < 0) fail("cannot start a process: {}", last_system_error());
}

pid_t spawn(const std::filesystem::path& executable, const std::vector<std::string>& arguments, int socket,
            int output) {
  std::vector<char*> words = {const_cast<char*>(executable.c_str())};
  for (const std::string& argument : arguments) words.push_back(const_cast<char*>(argument.c_str()));
  words.push_back(nullptr);
  std::vector<std::string> entries = environment_entries();
  std::vector<char*> variables(entries.size() + 1);
  std::ranges::transform(entries, variables.begin(), [](std::string& entry) { return entry.data(); });

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
  posix_spawn_file_actions_adddup2(&actions, socket, kChildSocket);

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  pid_t id = 0;
  const int error = posix_spawn(&id, executable.c_str(), &actions, &attributes, words.data(), variables.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) fail("cannot start '{}': {}", executable, std::generic_category().message(error));
  return id;
}

// Swapped pages count, and mapped files do not, as the system can drop those.
int64_t private_memory(pid_t id) {
  std::ifstream status(text("/proc/{}/status", id));
  int64_t kilobytes = 0;
  for (std::string word; status >> word;) {
    if (int64_t count = 0; (word == "RssAnon:" || word == "RssShmem:" || word == "VmSwap:") && status >> count) {
      kilobytes += count;
    }
  }
  return kilobytes * 1024;
}

bool would_block() { return errno == EAGAIN || errno == EINTR; }

// Blocks until `transfer` has moved all `size` bytes, and returns false when the other end hangs up first.
template <class Transfer>
bool transfer_all(size_t size, const Transfer& transfer) {
  for (size_t done = 0; done < size;) {
    const ssize_t length = transfer(done);
    if (length == 0 || (length < 0 && errno != EINTR)) return false;
    if (length > 0) done += length;
  }
  return true;
}

}  // namespace

ChildProcess::Handle::~Handle() { close(number); }

ChildProcess::ChildProcess(const std::filesystem::path& executable, const std::vector<std::string>& arguments,
                           int64_t max_memory)
    : max_memory_(max_memory) {
  Handle their_socket;
  Handle their_output;
  open_socket_pair(socket_.number, their_socket.number);
  open_socket_pair(output_.number, their_output.number);
  id_ = spawn(executable, arguments, their_socket.number, their_output.number);
}

ChildProcess::~ChildProcess() { kill(); }

std::string ChildProcess::exchange(const std::string& request, Seconds timeout) {
  post(request, timeout);
  return await_answer(timeout);
}

void ChildProcess::post(const std::string& request, Seconds timeout) {
  transfer(timeout, [&] {
    const uint64_t length = request.size();
    send(std::as_bytes(std::span(&length, 1)));
    send(std::as_bytes(std::span(request)));
  });
}

std::string ChildProcess::await_answer(Seconds timeout) {
  std::string answer;
  transfer(timeout, [&] {
    uint64_t length = 0;
    receive(std::as_writable_bytes(std::span(&length, 1)));
    for (uint64_t done = 0; done < length; done = answer.size()) {
      answer.resize(done + std::min(length - done, kPieceBytes));
      receive(std::as_writable_bytes(std::span(answer).subspan(done)));
    }
  });
  return answer;
}

void ChildProcess::transfer(Seconds timeout, FunctionRef<void()> work) {
  if (!failure_.empty()) fail_again();
  started_ = std::chrono::steady_clock::now();
  timeout_ = timeout;
  try {
    work();
  } catch (...) {
    // Half an exchange leaves the two sides out of step for good.
    if (failure_.empty()) failure_ = "was stopped in the middle of a request";
    kill();
    throw;
  }
}

void ChildProcess::send(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    wait_for(POLLOUT);
    const ssize_t length = ::send(socket_.number, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (length > 0) bytes = bytes.subspan(length);
    socket_closed_ = length < 0 && !would_block();
  }
}

void ChildProcess::receive(std::span<std::byte> bytes) {
  while (!bytes.empty()) {
    wait_for(POLLIN);
    const ssize_t length = recv(socket_.number, bytes.data(), bytes.size(), MSG_DONTWAIT);
    if (length > 0) bytes = bytes.subspan(length);
    socket_closed_ = length == 0 || (length < 0 && !would_block());
  }
}

// A closed socket is never ready: what is left to wait for then is the child's end, which tells the cause.
void ChildProcess::wait_for(short events) {
  while (true) {
    check_interrupt();
    if (std::chrono::steady_clock::now() - started_ > timeout_) {
      timed_out_ = true;
      end_with(text("passed its time limit of {:g} s and was stopped", timeout_.count()));
    }
    if (max_memory_ > 0 && private_memory(id_) > max_memory_) {
      end_with(text("passed its memory limit of {} MB and was stopped", max_memory_ / 1'000'000));
    }
    const auto end = describe_end();  // Before the poll, so that a last answer is not missed.
    std::array<pollfd, 2> watched = {{{socket_closed_ ? -1 : socket_.number, events, 0}, {output_.number, POLLIN, 0}}};
    poll(watched.data(), watched.size(), kPollMilliseconds);
    if (watched[1].revents != 0) collect_output();
    if (watched[0].revents != 0) return;
    if (end) end_with(*end);
  }
}

void ChildProcess::collect_output() {
  std::string piece(1 << 18, '\0');  // As much as a socket holds.
  const ssize_t length = recv(output_.number, piece.data(), piece.size(), MSG_DONTWAIT);
  if (length == 0) close(std::exchange(output_.number, -1));
  if (length > 0) output_tail_.append(piece, 0, length);
  if (output_tail_.size() <= kOutputTailBytes) return;
  size_t start = output_tail_.size() - kOutputTailBytes;
  while (start < output_tail_.size() && (output_tail_[start] & 0xC0) == 0x80) ++start;  // Inside a UTF-8 character.
  output_tail_.erase(0, start);
}

// Leaves the child unreaped, so that its number cannot pass to another process before `kill` uses it.
std::optional<std::string> ChildProcess::describe_end() const {
  siginfo_t end{};
  if (waitid(P_PID, id_, &end, WEXITED | WNOHANG | WNOWAIT) != 0) return "ended";  // SIGCHLD is being ignored.
  if (end.si_pid == 0) return std::nullopt;
  if (end.si_code == CLD_EXITED) return text("exited with code {}", end.si_status);
  if (end.si_status == SIGKILL) return "was killed (SIGKILL), which usually means that the system ran out of memory";
  return text("crashed with signal {} ({})", end.si_status, strsignal(end.si_status));
}

void ChildProcess::end_with(const std::string& cause) {
  kill();
  collect_output();
  output_tail_.erase(output_tail_.find_last_not_of(" \r\n") + 1);
  failure_ = output_tail_.empty() ? cause : text("{}; its last output was: {}", cause, output_tail_);
  fail_again();
}

void ChildProcess::fail_again() const {
  if (timed_out_) throw Timeout(failure_);
  throw Error(failure_);
}

void ChildProcess::kill() {
  const pid_t id = std::exchange(id_, 0);
  siginfo_t end{};
  // In a fork of the parent it is not our child, and not ours to kill.
  if (id == 0 || waitid(P_PID, id, &end, WEXITED | WNOHANG | WNOWAIT) != 0) return;
  killpg(id, SIGKILL);
  // One that is stuck in a hung device's driver may never end.
  const auto deadline = std::chrono::steady_clock::now() + kPatienceWithKilled;
  while (waitpid(id, nullptr, WNOHANG) == 0 && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::microseconds(500));
  }
}

ParentProcess::ParentProcess() : socket_(kChildSocket) {
  struct stat status{};
  if (fstat(socket_, &status) != 0 || !S_ISSOCK(status.st_mode)) fail("only Burnish itself starts a worker");
  fcntl(socket_, F_SETFD, FD_CLOEXEC);
  if (const int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC); score >= 0) {
    std::ignore = write(score, "1000", 4);
    close(score);
  }
  // PR_SET_PDEATHSIG would fire when the thread that started us ends, although its process lives on.
  std::thread([socket = socket_] {
    pollfd hang_up{socket, 0, 0};
    while (poll(&hang_up, 1, -1) <= 0) {
    }
    _exit(0);
  }).detach();
}

std::optional<std::string> ParentProcess::receive() const {
  const auto read_all = [&](char* data, size_t size) {
    return transfer_all(size, [&](size_t done) { return recv(socket_, data + done, size - done, 0); });
  };
  uint64_t length = 0;
  if (!read_all(reinterpret_cast<char*>(&length), sizeof(length))) return std::nullopt;
  std::string request(length, '\0');
  if (!read_all(request.data(), length)) return std::nullopt;
  return request;
}

void ParentProcess::send(const std::string& answer) const {
  const auto write_all = [&](const char* data, size_t size) {
    return transfer_all(size, [&](size_t done) { return ::send(socket_, data + done, size - done, MSG_NOSIGNAL); });
  };
  const uint64_t length = answer.size();
  if (write_all(reinterpret_cast<const char*>(&length), sizeof(length))) write_all(answer.data(), length);
}

void wait_until_idle() {
  constexpr std::chrono::milliseconds kStep{10};  // The kernel may count other threads' time no more often.
  constexpr int kMaxSteps = 20;
  constexpr std::clock_t kIdleTicks = CLOCKS_PER_SEC / 1000;  // A tenth of a step.
  for (int step = 0; step < kMaxSteps; ++step) {
    const std::clock_t before = std::clock();
    std::this_thread::sleep_for(kStep);
    if (std::clock() - before < kIdleTicks) return;
  }
}

void set_environment_default(const char* name, const char* value) { setenv(name, value, 0); }

}  // namespace burnish
