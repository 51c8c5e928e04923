#include "runtime/cpu/reductions.h"

#include <cmath>

#include "ir/operator.h"
#include "runtime/cpu/operands.h"
#include "runtime/cpu/parallel_work.h"

namespace burnish::cpu {
namespace {

// What starting and finishing a line costs, in elements.
constexpr int64_t kLineCost = 8;

/// A tensor as [outer, length, inner], whose lines run along the middle axis.
struct Axis {
  int64_t outer, length, inner;
};

// Hands out all lines, in pieces. The output has `output_length` in place of the length.
template <class Work>
void for_all_lines(ThreadPool& pool, const Axis& axis, const float* input, float* output, int64_t output_length,
                   int64_t element_cost, const Work& work) {
  const int64_t strips = ceil_div(axis.inner, kMostLinesAcross);
  const int64_t cost = element_cost * (axis.length + kLineCost) * std::min(axis.inner, kMostLinesAcross);
  parallel_work(pool, axis.outer * strips, cost, [&](int64_t first, int64_t end, int /*thread*/) {
    if (axis.inner == 1) {
      return work(Lines{input + first * axis.length, output + first * output_length, end - first, axis.length, 1});
    }
    for (int64_t index = first; index < end; ++index) {
      const int64_t plane = index / strips * axis.inner;
      const int64_t column = index % strips * kMostLinesAcross;
      work(Lines{input + plane * axis.length + column, output + plane * output_length + column,
                 std::min(kMostLinesAcross, axis.inner - column), axis.length, axis.inner});
    }
  });
}

/// One pass for each run of neighbouring reduced axes, the innermost first.
struct Passes {
  Passes(const Extents& shape, const TensorView& axes) {
    std::array<bool, kMaxRank> reduced;
    const int64_t listed = axes.present() ? axes.count() : 0;
    reduced.fill(listed == 0);
    for (int64_t i = 0; i < listed; ++i) reduced[normalize_axis(axes.integer_at(i), shape.rank())] = true;
    int64_t inner = 1;
    for (int axis = shape.rank() - 1; axis >= 0;) {
      int64_t length = 1;
      for (; axis >= 0 && (reduced[axis] || shape[axis] == 1); --axis) length *= shape[axis];
      if (length > 1) all[count++] = {shape.count(0, axis + 1), length, inner};
      if (axis >= 0) inner *= shape[axis--];
    }
    if (count == 0) all[count++] = {1, 1, inner};
  }

  std::array<Axis, kMaxRank> all;
  int count = 0;
};

class Reduction : public Kernel {
 public:
  Reduction(const ReductionRoutines& routines, const Node& node, Fold fold, Finish finish)
      : routines_(routines),
        definition_(*node.definition),
        attributes_(node.attributes),
        fold_(fold),
        finish_(finish) {}

  int64_t workspace_bytes(const KernelCall& call) const override {
    if (folds_nothing(call)) return 0;
    const Passes passes(call.inputs[0].shape, call.inputs[1]);
    int64_t elements = 0;
    for (int pass = 0; pass + 1 < passes.count; ++pass) elements += passes.all[pass].outer * passes.all[pass].inner;
    return byte_size(DType::kFloat32, elements);
  }

  void run(const KernelCall& call) const override {
    if (folds_nothing(call)) return definition_.reference({attributes_, call.inputs, call.outputs});
    const Passes passes(call.inputs[0].shape, call.inputs[1]);
    const int64_t folded = call.inputs[0].count() / call.outputs[0].count();
    const float* input = floats(call.inputs[0]);
    auto* spare = reinterpret_cast<float*>(call.workspace);
    for (int pass = 0; pass < passes.count; ++pass) {
      const Axis& axis = passes.all[pass];
      const bool last = pass + 1 == passes.count;
      const Fold fold = pass > 0 && fold_ == Fold::kSumOfSquares ? Fold::kSum : fold_;
      for_all_lines(call.pool, axis, input, last ? floats(call.outputs[0]) : spare, 1, 1, [&](const Lines& lines) {
        routines_.reduce(fold, lines);
        if (!last || finish_ == Finish::kNone) return;
        for (float& value : std::span(lines.output, lines.count)) {
          value = finish_ == Finish::kMean ? value / static_cast<float>(folded) : std::sqrt(value);
        }
      });
      input = spare;
      spare += axis.outer * axis.inner;
    }
  }

 private:
  bool folds_nothing(const KernelCall& call) const {
    const bool lists_axes = call.inputs[1].present() && call.inputs[1].count() > 0;
    return call.inputs[0].count() == 0 || (!lists_axes && attributes_.integer("noop_with_empty_axes") != 0);
  }

  const ReductionRoutines& routines_;
  const Operator& definition_;
  Attributes attributes_;
  Fold fold_;
  Finish finish_;
};

class Softmax : public Kernel {
 public:
  Softmax(const ReductionRoutines& routines, int64_t axis, bool logarithmic)
      : routines_(routines), axis_(axis), logarithmic_(logarithmic) {}

  void run(const KernelCall& call) const override {
    const Extents& shape = call.inputs[0].shape;
    const int64_t axis = normalize_axis(axis_, shape.rank());
    for_all_lines(call.pool, {shape.count(0, axis), shape[axis], shape.count(axis + 1, shape.rank())},
                  floats(call.inputs[0]), floats(call.outputs[0]), shape[axis], 8,
                  [&](const Lines& lines) { routines_.softmax(logarithmic_, lines); });
  }

 private:
  const ReductionRoutines& routines_;
  int64_t axis_;
  bool logarithmic_;
};

}  // namespace

std::unique_ptr<Kernel> make_reduction(Isa isa, const Node& node, Fold fold, Finish finish) {
  return std::make_unique<Reduction>(reduction_routines_for(isa), node, fold, finish);
}

std::unique_ptr<Kernel> make_softmax(Isa isa, int64_t axis, bool logarithmic) {
  return std::make_unique<Softmax>(reduction_routines_for(isa), axis, logarithmic);
}

}  // namespace burnish::cpu
