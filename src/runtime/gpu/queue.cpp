#include "runtime/gpu/queue.h"

#include "base/arithmetic.h"
#include "ir/ops/indices.h"

namespace burnish::gpu {
namespace {

struct Fault {
  int64_t index;
  /// Zero where there is none.
  int64_t size;
};

}  // namespace

void Queue::add(Command command) {
  command(*stream_);
  record_.commands.push_back(std::move(command));
}

void Queue::launch(const Source& source, int64_t blocks, Arguments arguments) {
  if (blocks == 0) return;
  add([launch = Launch{residence_.device.function(source, residence_.code), blocks, source.threads, source.shared_bytes,
                       std::move(arguments)}](Stream& stream) { stream.launch(launch); });
}

void Queue::launch_threads(const Source& source, int64_t count, Arguments arguments) {
  launch(source, ceil_div(count, source.threads), std::move(arguments));
}

Buffer Queue::table(const Tensor& elements) {
  Buffer buffer = hold(residence_.device_memory.take(elements.size_bytes()));
  record_.held.push_back(elements.owner);
  stream_->upload(buffer, elements.data, elements.size_bytes());
  return buffer;
}

Buffer Queue::fault() {
  if (!fault_) {
    fault_on_host_ = residence_.pinned_memory.take(sizeof(Fault));
    fault_ = residence_.device_memory.take(sizeof(Fault));
    clear_fault();
  }
  record_.checks_indices = true;
  return fault_.get();
}

void Queue::clear_fault() {
  stream_->upload(fault_.get(), new (fault_on_host_.get()) Fault{}, sizeof(Fault));
  stream_->finish();
}

Buffer Queue::reserve(Room& room, int64_t bytes) { return reserve(room, bytes, &Device::allocate); }
void* Queue::reserve_pinned(Room& room, int64_t bytes) { return reserve(room, bytes, &Device::allocate_pinned); }

void* Queue::reserve(Room& room, int64_t bytes, Memory (Device::*allocate)(int64_t)) {
  if (!room.memory || bytes > room.bytes) {
    // The margin spares slowly growing inputs a new block on each call.
    const int64_t size = room.memory ? checked_add(bytes, bytes / 4) : bytes;
    room = {};
    has_grown_ = true;
    room = {(residence_.device.*allocate)(size), size};
  }
  return hold(room.memory);
}

void* Queue::hold(Memory memory) {
  void* const handle = memory.get();
  record_.held.push_back(std::move(memory));
  return handle;
}

void Queue::finish(bool checks_indices) {
  if (checks_indices) stream_->download(fault_on_host_.get(), fault_.get(), sizeof(Fault));
  stream_->finish();
  const Fault fault = checks_indices ? *static_cast<const Fault*>(fault_on_host_.get()) : Fault{};
  if (fault.size == 0) return;
  clear_fault();
  ops::checked_index(fault.index, fault.size);
  fail("an index is out of range");  // Two threads each left half of a report.
}

}  // namespace burnish::gpu
