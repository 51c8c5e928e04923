// Runs a program a block of the result at a time. Each instruction sweeps the block, from and into registers in
// scratch.
#include "runtime/cpu/elementwise.h"

#include <cstring>
#include <utility>

#include "base/memory.h"
#include "runtime/cpu/parallel_work.h"

namespace burnish::cpu {
namespace {

// A dozen registers of floats fit the first cache, and an instruction's call is a small part of its time.
constexpr int64_t kBlock = 512;

using Sizes = std::array<int64_t, kMaxRank>;

/// The result's axes, merged wherever every input allows, and cut into blocks. A block has `step` indices of
/// `cut_axis`, and all of the axes after it.
struct Sweep {
  struct Input {
    Sizes strides;  // Zero where it is repeated.
    const std::byte* begin;
    const std::byte* end;
    int64_t element_bytes;
    bool dense;  // Whether a block of it is consecutive in memory.
  };

  explicit Sweep(const KernelCall& call) : input_count(call.inputs.size()) {
    merge_axes(call);
    for (cut_axis = rank - 1; cut_axis > 0 && inner * sizes[cut_axis] <= kBlock; --cut_axis) inner *= sizes[cut_axis];
    step = std::min(kBlock / inner, sizes[cut_axis]);
    blocks = cuts = ceil_div(sizes[cut_axis], step);
    for (int axis = 0; axis < cut_axis; ++axis) blocks *= sizes[axis];
    for (size_t i = 0; i < input_count; ++i) {
      Input& input = inputs[i];
      input.begin = call.inputs[i].bytes();
      input.element_bytes = bit_width(call.inputs[i].dtype) / 8;
      input.dense = true;
      int64_t stride = 1;
      for (int axis = rank - 1; axis >= 0; --axis) {
        const bool repeats = input.strides[axis] == 0;
        if (repeats && (axis > cut_axis || (axis == cut_axis && step > 1))) input.dense = false;
        if (!repeats) input.strides[axis] = std::exchange(stride, stride * sizes[axis]);
      }
      input.end = input.begin + stride * input.element_bytes;
    }
  }

  // Leaves each stride at 1 or 0.
  void merge_axes(const KernelCall& call) {
    const Extents& shape = call.outputs[0].shape;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (shape[axis] == 1) continue;
      bool merges = rank > 0;
      for (size_t i = 0; i < input_count; ++i) {
        const Extents& own = call.inputs[i].shape;
        const int own_axis = axis - shape.rank() + own.rank();
        inputs[i].strides[rank] = own_axis >= 0 && own[own_axis] != 1 ? 1 : 0;
        merges = merges && inputs[i].strides[rank] == inputs[i].strides[rank - 1];
      }
      merges ? sizes[rank - 1] *= shape[axis] : sizes[rank++] = shape[axis];
    }
    if (rank > 0) return;
    sizes[rank++] = 1;
    for (size_t i = 0; i < input_count; ++i) inputs[i].strides[0] = 0;
  }

  /// Where a block starts in the result.
  int64_t start_of(int64_t block) const { return (block / cuts * sizes[cut_axis] + block % cuts * step) * inner; }

  size_t input_count;
  std::array<Input, kMaxProgramSize> inputs;
  Sizes sizes;
  int rank = 0;
  int cut_axis;
  int64_t inner = 1;
  int64_t step;
  int64_t cuts;
  int64_t blocks;
};

// Writes `size` indices of `axis`, with the axes after it, and gives their end. It may write a little past that.
template <class Element>
Element* expand(const Sweep& sweep, const Sizes& strides, int axis, int64_t size, const Element* from, Element* to) {
  if (axis + 1 < sweep.rank) {
    for (int64_t i = 0; i < size; ++i) {
      to = expand(sweep, strides, axis + 1, sweep.sizes[axis + 1], from + i * strides[axis], to);
    }
    return to;
  }
  if (strides[axis] != 0) return std::copy_n(from, size, to);
  constexpr int64_t kAtOnce = 32 / sizeof(Element);
  const Element value = *from;
  for (int64_t i = 0; i < size; i += kAtOnce) {
    for (int64_t j = 0; j < kAtOnce; ++j) to[i + j] = value;
  }
  return to + size;
}

void expand_block(const Sweep& sweep, const Sweep::Input& input, int64_t size, const std::byte* from, std::byte* to) {
  const auto expand_as = [&]<class Element>(Element) {
    expand(sweep, input.strides, sweep.cut_axis, size, reinterpret_cast<const Element*>(from),
           reinterpret_cast<Element*>(to));
  };
  if (input.element_bytes == 1) expand_as(uint8_t{});
  if (input.element_bytes == 2) expand_as(uint16_t{});
  if (input.element_bytes == 4) expand_as(uint32_t{});
  if (input.element_bytes == 8) expand_as(uint64_t{});
}

class Elementwise : public Kernel {
 public:
  Elementwise(Isa isa, const Program& program, size_t input_count) {
    const auto slot_of = [&](Instruction::Operand operand) { return operand < 0 ? ~operand : input_count + operand; };
    std::vector<size_t> last_use(input_count + program.size());
    int64_t widest = 0;
    for (size_t place = 0; place < program.size(); ++place) {
      for (const Instruction::Operand operand : program[place].operands) last_use[slot_of(operand)] = place;
      widest = std::max({widest, byte_size(program[place].from, 1), byte_size(program[place].to, 1)});
    }
    // The extra line is room to write past a block, and keeps registers out of each other's cache sets.
    const int64_t register_bytes = kBlock * widest + kCacheLine;
    const auto new_register = [&] { return std::exchange(scratch_bytes_, scratch_bytes_ + register_bytes); };
    std::vector<int64_t> free_registers;
    for (const Instruction& instruction : program) {
      Step step{find_element_routine(isa, instruction.opcode, instruction.from, instruction.to)};
      if (free_registers.empty()) free_registers.push_back(new_register());
      step.target = free_registers.back();
      free_registers.pop_back();
      for (size_t i = 0; i < step.slots.size(); ++i) {
        const Instruction::Operand operand = instruction.operands[i];
        const size_t slot = step.slots[i] = slot_of(operand);
        if (operand < 0 && std::ranges::count(loads_, slot, &Load::input) == 0)
          loads_.push_back({slot, new_register()});
        if (operand < 0 || last_use[slot] != steps_.size()) continue;
        free_registers.push_back(steps_[operand].target);
        last_use[slot] = program.size();  // An instruction may name it twice.
      }
      steps_.push_back(step);
    }
  }

  int64_t scratch_bytes() const override { return scratch_bytes_; }

  void run(const KernelCall& call) const override {
    const Sweep sweep(call);
    const int64_t block_cost = sweep.step * sweep.inner * std::min<int64_t>(std::ssize(steps_) + 1, 8);
    parallel_work(call.pool, sweep.blocks, block_cost, [&](int64_t first, int64_t end, int thread) {
      run_blocks(sweep, first, end, call.outputs[0], call.scratch_of(thread));
    });
  }

 private:
  /// Values have slots: the inputs', then the instructions'. A target is a register's offset in scratch.
  struct Step {
    ElementRoutine routine;
    std::array<size_t, 3> slots;
    int64_t target;
  };
  struct Load {
    size_t input;
    int64_t target;
  };
  /// What an input's register holds, which the next block can often use again.
  struct Held {
    const std::byte* from;
    int64_t size;
  };

  void run_blocks(const Sweep& sweep, int64_t first, int64_t end, const TensorView& output, std::byte* scratch) const {
    std::array<const void*, kMaxProgramSize> values;
    std::array<Held, kMaxProgramSize> held;
    std::fill_n(held.begin(), sweep.input_count, Held{nullptr, 0});
    const int64_t result_bytes = bit_width(output.dtype) / 8;
    const int64_t limit = sweep.start_of(end);
    int64_t start = sweep.start_of(first);
    Sizes index;
    index[sweep.cut_axis] = first % sweep.cuts * sweep.step;
    for (int64_t axis = sweep.cut_axis - 1, rest = first / sweep.cuts; axis >= 0; rest /= sweep.sizes[axis--]) {
      index[axis] = rest % sweep.sizes[axis];
    }
    while (start < limit) {
      const int64_t size = std::min(sweep.step, sweep.sizes[sweep.cut_axis] - index[sweep.cut_axis]);
      const int64_t count = size * sweep.inner;
      const int64_t padded = round_up(count, kElementGroup);
      for (const auto [i, target] : loads_) {
        const Sweep::Input& input = sweep.inputs[i];
        const std::byte* from = input.begin;
        for (int axis = 0; axis <= sweep.cut_axis; ++axis)
          from += index[axis] * input.strides[axis] * input.element_bytes;
        const bool in_place = input.dense && padded * input.element_bytes <= input.end - from;
        values[i] = in_place ? from : scratch + target;
        if (in_place || (held[i].from == from && held[i].size >= size)) continue;
        expand_block(sweep, input, size, from, scratch + target);
        held[i] = {from, size};
      }
      // What is written past this block is overwritten by the next, so long as that is this thread's too.
      std::byte* const result = output.bytes() + start * result_bytes;
      const bool in_place = start + padded <= limit;
      const void** made = values.data() + sweep.input_count;
      for (const Step& step : steps_) {
        std::byte* const target = in_place && &step == &steps_.back() ? result : scratch + step.target;
        step.routine(values[step.slots[0]], values[step.slots[1]], values[step.slots[2]], target, count);
        *made++ = target;
      }
      if (!in_place) std::memcpy(result, scratch + steps_.back().target, count * result_bytes);
      start += count;
      index[sweep.cut_axis] += size;
      for (int axis = sweep.cut_axis; axis > 0 && index[axis] == sweep.sizes[axis]; --axis) {
        index[axis] = 0;
        ++index[axis - 1];
      }
    }
  }

  std::vector<Step> steps_;
  std::vector<Load> loads_;
  int64_t scratch_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Kernel> make_elementwise(Isa isa, const Program& program, size_t input_count) {
  return std::make_unique<Elementwise>(isa, program, input_count);
}

}  // namespace burnish::cpu
