#include <bit>
#include <cmath>

#include "ir/type.h"
#include "runtime/cpu/movement.h"
#include "runtime/cpu/operands.h"

namespace burnish::cpu {
namespace {

struct Candidate {
  uint32_t key;  // The least is the best.
  int64_t index;

  friend bool operator<(const Candidate& a, const Candidate& b) {
    return a.key != b.key ? a.key < b.key : a.index < b.index;
  }
};

// In the order of the values. The two zeros are equal, and so are all NaNs, which come last.
uint32_t key_of(float value) {
  constexpr uint32_t kSignBit = 1U << 31;
  const auto bits = std::bit_cast<uint32_t>(value + 0.0F);
  const uint32_t key = bits ^ (static_cast<uint32_t>(static_cast<int32_t>(bits) >> 31) | kSignBit);
  return std::isnan(value) ? ~0U : key;
}

// One sweep keeps the values that beat the worst of the best so far, and thins them out whenever their room is full.
// So most values cost one comparison, and no order of them costs more than linear time.
class TopK : public Kernel {
 public:
  TopK(int64_t axis, bool largest) : axis_(axis), flip_(largest ? ~0U : 0) {}

  int64_t workspace_bytes(const KernelCall& call) const override {
    return call.pool.size() * room_of(call) * int64_t{sizeof(Candidate)};
  }

  void run(const KernelCall& call) const override {
    constexpr int64_t kValuesPerTask = 8192;
    const Extents& shape = call.inputs[0].shape;
    const int64_t axis = normalize_axis(axis_, shape.rank());
    const int64_t size = shape[axis];
    const int64_t count = call.outputs[0].shape[axis];
    const int64_t inner = shape.count(axis + 1, shape.rank());
    const int64_t lines = shape.count() / size;
    const int64_t room = room_of(call);
    const int64_t step = ceil_div(kValuesPerTask, size);
    call.pool.parallel_for(ceil_div(lines, step), [&](int64_t task, int thread) {
      const std::span best(reinterpret_cast<Candidate*>(call.workspace) + thread * room, room);
      for (int64_t line = task * step; line < std::min(lines, (task + 1) * step); ++line) {
        const float* values = floats(call.inputs[0]) + line / inner * size * inner + line % inner;
        rank(values, size, inner, count, best);
        for (int64_t i = 0; i < count; ++i) {
          const int64_t position = (line / inner * count + i) * inner + line % inner;
          floats(call.outputs[0])[position] = values[best[i].index * inner];
          if (call.outputs.size() > 1) static_cast<int64_t*>(call.outputs[1].data)[position] = best[i].index;
        }
      }
    });
  }

 private:
  int64_t room_of(const KernelCall& call) const {
    constexpr int64_t kLeastSpare = 32;
    return 2 * call.outputs[0].shape[normalize_axis(axis_, call.outputs[0].shape.rank())] + kLeastSpare;
  }

  // Leaves the `count` best, in order, at the front of `best`.
  void rank(const float* values, int64_t size, int64_t stride, int64_t count, std::span<Candidate> best) const {
    Candidate* const last = &best[count - 1];
    Candidate* end = best.data();
    uint64_t bar = uint64_t{1} << 32;
    for (int64_t i = 0; i < size; ++i) {
      const uint32_t key = key_of(values[i * stride]) ^ flip_;
      if (key >= bar) continue;
      *end++ = {key, i};
      if (end != best.data() + best.size()) continue;
      std::nth_element(best.data(), last, end);
      bar = last->key;
      end = last + 1;
    }
    std::nth_element(best.data(), last, end);
    std::sort(best.data(), last);
  }

  int64_t axis_;
  uint32_t flip_;
};

}  // namespace

std::unique_ptr<Kernel> make_top_k(int64_t axis, bool largest) { return std::make_unique<TopK>(axis, largest); }

}  // namespace burnish::cpu
