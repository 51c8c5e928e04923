#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"

#include "base/function_ref.h"

namespace burnish {

/// A child passed its time limit.
class Timeout : public Error {
 public:
  using Error::Error;
};

/// A program that serves this one over a private socket. It has its own process group, so the terminal's Ctrl-C
/// does not reach it, and what it prints is kept only to explain its end. Destroying this kills it.
class ChildProcess {
 public:
  using Seconds = std::chrono::duration<double>;

  /// With a `max_memory`, it is killed when it holds more private bytes than that during a request.
  ChildProcess(const std::filesystem::path& executable, const std::vector<std::string>& arguments,
               int64_t max_memory = 0);
  ~ChildProcess();
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;

  /// Sends one message and returns the answer. When the child dies or takes longer than `timeout`, this fails, then
  /// and ever after, with a message that completes "the process ...". An interrupt kills it too.
  std::string exchange(const std::string& request, Seconds timeout);
  /// The two halves of `exchange`, between which the child works. Each has all of `timeout`.
  void post(const std::string& request, Seconds timeout);
  std::string await_answer(Seconds timeout);

 private:
  /// Closes a descriptor.
  struct Handle {
    int number = -1;

    Handle() = default;
    Handle(const Handle&) = delete;
    Handle& operator=(const Handle&) = delete;
    ~Handle();
  };

  void transfer(Seconds timeout, FunctionRef<void()> work);
  void send(std::span<const std::byte> bytes);
  void receive(std::span<std::byte> bytes);
  void wait_for(short events);
  void collect_output();
  std::optional<std::string> describe_end() const;
  [[noreturn]] void end_with(const std::string& cause);
  [[noreturn]] void fail_again() const;
  void kill();

  int id_ = 0;
  int64_t max_memory_;
  Handle socket_;
  Handle output_;
  bool socket_closed_ = false;
  std::string output_tail_;
  std::string failure_;
  bool timed_out_ = false;
  std::chrono::steady_clock::time_point started_;
  Seconds timeout_{};
};

/// The child's side of that socket. From its construction on, this process exits as soon as its parent is gone, and
/// is the first that the system kills when memory runs out.
class ParentProcess {
 public:
  /// Fails when this process was not started as a ChildProcess.
  ParentProcess();

  /// Absent when the parent has hung up.
  std::optional<std::string> receive() const;
  void send(const std::string& answer) const;

 private:
  int socket_;
};

/// Waits, briefly, until the other threads of this process have stopped using the CPU.
void wait_until_idle();

/// Sets an environment variable, unless it is set already.
void set_environment_default(const char* name, const char* value);

}  // namespace burnish
