#include "runtime/gpu/context.h"

#include <algorithm>

#include "base/memory.h"
#include "runtime/gpu/walk.h"
#include "runtime/tuning.h"

namespace burnish::gpu {
namespace {

constexpr size_t kMostRecordings = 256;
// Outputs are lent pinned memory, which saves a copy, until the caller has kept this much of it.
constexpr int64_t kMostPinnedBytes = int64_t{1} << 30;

}  // namespace

std::vector<Tensor> Context::run(const Plan& plan, std::span<const Tensor> inputs, Profile* profile,
                                 size_t first_left) {
  const int64_t revision = Tuning::current() != nullptr ? Tuning::current()->revision() : 0;
  if (std::exchange(tuning_revision_, revision) != revision) recordings_.clear();
  const auto known = std::ranges::find_if(recordings_, [&](const Recording& each) {
    return each.plan == &plan && std::ranges::equal(each.shapes, inputs, {}, {}, &Tensor::shape);
  });
  const bool is_ordinary =
      profile == nullptr && first_left >= plan.outputs.size() && std::ranges::none_of(inputs, is_on_device);
  if (known == recordings_.end() || !is_ordinary) return walk(plan, inputs, profile, first_left);
  recordings_.splice(recordings_.begin(), recordings_, known);
  return repeat(*known, inputs);
}

std::vector<Tensor> Context::walk(const Plan& plan, std::span<const Tensor> inputs, Profile* profile,
                                  size_t first_left) {
  Walk steps(*this, plan, profile, first_left);
  Recording recording;
  try {
    recording = steps.run(inputs);
  } catch (...) {
    // What was launched must end before its memory goes, and must leave no fault for the next call.
    const Queue::Record launched = queue_.take_record();
    queue_.finish(launched.checks_indices);
    throw;
  }
  std::vector<Tensor> outputs = collect(recording);
  if (queue_.has_grown()) recordings_.clear();
  if (recording.can_repeat) recordings_.push_front(std::move(recording));
  if (recordings_.size() > kMostRecordings) recordings_.pop_back();
  return outputs;
}

std::vector<Tensor> Context::repeat(Recording& recording, std::span<const Tensor> inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (recording.staging[i] == nullptr) continue;
    std::copy_n(inputs[i].bytes(), inputs[i].size_bytes(), static_cast<std::byte*>(recording.staging[i]));
  }
  if (!recording.replay) {
    recording.replay = queue_.stream().record([&stream = queue_.stream(), &commands = recording.work.commands] {
      for (const Queue::Command& command : commands) command(stream);
    });
  }
  recording.replay();
  return collect(recording);
}

std::vector<Tensor> Context::collect(const Recording& recording) {
  MemoryPool& pinned = queue_.residence().pinned_memory;
  std::vector<Tensor> outputs;
  outputs.reserve(recording.results.size());
  for (const Result& result : recording.results) {
    Tensor& output = outputs.emplace_back(result.tensor);
    if (result.buffer == nullptr) continue;
    const int64_t bytes = output.size_bytes();
    const Memory memory = pinned.lent_bytes() + bytes <= kMostPinnedBytes ? pinned.take(bytes) : allocate(bytes);
    std::tie(output.data, output.owner) = std::pair(memory.get(), memory);
    queue_.stream().download(output.data, result.buffer, bytes);
  }
  queue_.finish(recording.work.checks_indices);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (recording.results[i].is_staged) outputs[i] = Tensor::copy_of(outputs[i]);
  }
  return outputs;
}

Tensor Context::on_host(const Tensor& tensor) {
  if (!is_on_device(tensor)) return tensor;
  Tensor copy = Tensor::allocate(tensor.dtype, tensor.shape);
  queue_.stream().download(copy.data, const_cast<Buffer>(tensor.owner.get()), copy.size_bytes());
  queue_.finish();
  return copy;
}

}  // namespace burnish::gpu
