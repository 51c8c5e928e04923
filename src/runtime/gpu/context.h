#pragma once

#include <list>

#include "runtime/frame.h"
#include "runtime/gpu/queue.h"

namespace burnish::gpu {

/// Whether a tensor's elements are on a device. Its owner is then their Memory.
inline bool is_on_device(const Tensor& tensor) { return tensor.data == nullptr && tensor.owner != nullptr; }

/// The stream and the memory of one call at a time on a device, for any plan with lazy weights.
///
/// The first call of some shapes walks the plan. Unless the host had to look at data on the way, later ones replay its
/// launches as one graph.
class Context {
 public:
  Context(Residence& residence, ThreadPool& pool) : queue_(residence), pool_(pool) {}

  /// `inputs` are in the plan's order and fit its signature, and may be on the device. Outputs from `first_left` on are
  /// left there.
  std::vector<Tensor> run(const Plan& plan, std::span<const Tensor> inputs, Profile* profile,
                          size_t first_left = SIZE_MAX);

  /// The tensor itself, or a copy of one that is on the device.
  Tensor on_host(const Tensor& tensor);

 private:
  class Walk;

  /// An output, and where it is when the launches are done: in a buffer, or else in `tensor`.
  struct Result {
    Tensor tensor;
    Buffer buffer = nullptr;
    /// `tensor` is memory that the next call overwrites.
    bool is_staged = false;
  };

  struct Recording {
    const Plan* plan;
    std::vector<Extents> shapes;
    Queue::Record work;
    /// Where each input is put for the launches to take. Null for one that they do not read.
    std::vector<void*> staging;
    std::vector<Result> results;
    bool can_repeat = true;
    Stream::Replay replay;
  };

  std::vector<Tensor> walk(const Plan& plan, std::span<const Tensor> inputs, Profile* profile, size_t first_left);
  std::vector<Tensor> repeat(Recording& recording, std::span<const Tensor> inputs);
  std::vector<Tensor> collect(const Recording& recording);

  Queue queue_;
  ThreadPool& pool_;
  Frame frame_;
  /// By their kind and number in a plan.
  std::map<std::pair<int, size_t>, Queue::Room> rooms_;
  /// The last used comes first.
  std::list<Recording> recordings_;
  int64_t tuning_revision_ = 0;
  /// For subgraphs.
  std::unique_ptr<Context> inner_;
};

}  // namespace burnish::gpu
