#pragma once

#include <cstring>
#include <functional>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "base/function_ref.h"
#include "runtime/gpu/code.h"

namespace burnish::gpu {

/// A driver's handle of one allocation. Kernels take whole ones, and any offset as a number, as OpenCL needs.
using Buffer = void*;
/// Owns a Buffer, or memory of the host.
using Memory = std::shared_ptr<void>;
/// A driver's handle of a loaded kernel.
using Function = void*;

/// A Buffer, which may be null, a 32-bit integer or a float.
class Argument {
 public:
  Argument(Buffer buffer) : size_(sizeof(buffer)) { std::memcpy(&bits_, &buffer, sizeof(buffer)); }
  Argument(float number) { std::memcpy(&bits_, &number, sizeof(number)); }
  /// Fails unless it fits.
  Argument(int64_t number);
  Argument(int number) : Argument(int64_t{number}) {}
  Argument(bool flag) : Argument(int64_t{flag ? 1 : 0}) {}

  void* address() const { return const_cast<uint64_t*>(&bits_); }
  size_t size() const { return size_; }

 private:
  uint64_t bits_ = 0;
  size_t size_ = 4;
};

using Arguments = std::vector<Argument>;

struct Launch {
  Function function;
  int64_t blocks;
  int threads;
  int shared_bytes;
  Arguments arguments;
};

/// Work that a device does in order, while the host goes on. One thread uses it at a time.
class Stream {
 public:
  using Replay = std::function<void()>;

  virtual ~Stream() = default;

  /// The host's memory must stay until `finish`.
  virtual void upload(Buffer to, const void* from, int64_t bytes) = 0;
  virtual void download(void* to, Buffer from, int64_t bytes) = 0;
  virtual void launch(const Launch& launch) = 0;
  virtual void finish() = 0;

  /// What `work` gives this stream, as one graph where the driver has those. It is not done until it is replayed.
  virtual Replay record(std::function<void()> work) { return work; }

  /// Lends the driver's handle of the stream to a vendor's library.
  virtual void lend(FunctionRef<void(void* handle)> work) { work(nullptr); }
};

/// One GPU. Thread-safe.
class Device {
 public:
  struct Facts {
    Target target;
    std::string name;
    int processors = 1;
  };

  virtual ~Device() = default;

  const Facts& facts() const { return facts_; }

  virtual Memory allocate(int64_t bytes) = 0;
  /// Of the host, which the device copies to and from at full speed.
  virtual Memory allocate_pinned(int64_t bytes) = 0;
  virtual std::unique_ptr<Stream> new_stream() = 0;

  /// Loaded once, from `stored` where that has it, and kept.
  Function function(const Source& source, const StoredCode& stored);

  /// Whether a kernel gives right answers here, which `test` finds out once.
  bool passes(const Source& source, FunctionRef<bool()> test);

 protected:
  virtual Function load(const Source& source, const StoredCode& stored) = 0;

  Facts facts_;

 private:
  std::recursive_mutex mutex_;
  std::unordered_map<std::string, Function> functions_;
  std::unordered_map<std::string, bool> verdicts_;
};

/// Opened once, and never closed. Fails, naming the library that was looked for, where there is no driver.
Device& open_device(const DeviceName& name);

}  // namespace burnish::gpu
