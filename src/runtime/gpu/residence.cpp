#include "runtime/gpu/residence.h"

namespace burnish::gpu {

Residence::Residence(Device& device, StoredCode code)
    : device(device),
      code(std::move(code)),
      device_memory([&device](int64_t bytes) { return device.allocate(bytes); }),
      pinned_memory([&device](int64_t bytes) { return device.allocate_pinned(bytes); }),
      stream_(device.new_stream()) {}

Buffer Residence::weight(const ConstantPtr& constant) {
  const std::scoped_lock lock(mutex_);
  Memory& known = on_device_[constant];
  if (!known) {
    const Tensor elements = constant->materialize();
    Memory memory = device.allocate(elements.size_bytes());
    stream_->upload(memory.get(), elements.data, elements.size_bytes());
    stream_->finish();
    constant->release();
    known = std::move(memory);
  }
  return known.get();
}

Tensor Residence::weight_on_host(const ConstantPtr& constant) {
  const std::scoped_lock lock(mutex_);
  Tensor& known = on_host_[constant];
  if (!known.present()) known = constant->materialize();
  return known;
}

}  // namespace burnish::gpu
