#pragma once

#include <array>
#include <utility>

#include "runtime/gpu/residence.h"

namespace burnish::gpu {

/// Gives one stream its work, and keeps a record of it, which a later call of the same shapes can repeat.
class Queue {
 public:
  using Command = std::function<void(Stream&)>;

  struct Record {
    std::vector<Command> commands;
    /// All memory that they touch, but for weights.
    std::vector<std::shared_ptr<const void>> held;
    bool checks_indices = false;
  };

  /// Memory that calls reuse, and that only grows.
  struct Room {
    Memory memory;
    int64_t bytes = 0;
  };

  explicit Queue(Residence& residence) : residence_(residence), stream_(residence.device.new_stream()) {}

  Residence& residence() const { return residence_; }
  Stream& stream() const { return *stream_; }

  void add(Command command);
  void launch(const Source& source, int64_t blocks, Arguments arguments);
  /// With at least `count` threads.
  void launch_threads(const Source& source, int64_t count, Arguments arguments);

  /// A copy on the device of what is the same for all calls of these shapes.
  Buffer table(const Tensor& elements);
  /// One of two, for the use of a single step.
  Buffer workspace(int which, int64_t bytes) { return reserve(workspaces_.at(which), bytes); }
  /// Where `checked_index` in kernels/common.cl leaves an index that is out of range.
  Buffer fault();

  Buffer reserve(Room& room, int64_t bytes);
  void* reserve_pinned(Room& room, int64_t bytes);
  void* hold(Memory memory);
  /// Whether a room has grown since this was last asked. Earlier records then keep the smaller one alive.
  bool has_grown() { return std::exchange(has_grown_, false); }

  const Record& record() const { return record_; }
  Record take_record() { return std::exchange(record_, {}); }

  /// Waits for the stream. With `checks_indices`, fails where a kernel has met a bad one.
  void finish(bool checks_indices = false);

 private:
  void* reserve(Room& room, int64_t bytes, Memory (Device::*allocate)(int64_t));
  void clear_fault();

  Residence& residence_;
  std::unique_ptr<Stream> stream_;
  Record record_;
  std::array<Room, 2> workspaces_;
  bool has_grown_ = false;
  Memory fault_;
  Memory fault_on_host_;
};

}  // namespace burnish::gpu
