// Operators that run subgraphs. Whatever runs the graph runs those for them.
#include <cstring>
#include <limits>

#include "base/interrupt.h"
#include "ir/ops/families.h"
#include "ir/ops/support.h"

namespace burnish::ops {
namespace {

TensorType either(const TensorType& a, const TensorType& b) {
  expect_same_dtype(a, b);
  if (!a.shape || !b.shape || a.rank() != b.rank()) return {a.dtype};
  Shape shape;
  for (int64_t axis = 0; axis < a.rank(); ++axis) {
    shape.push_back(a.dim(axis) == b.dim(axis) ? a.dim(axis) : Dim::unknown());
  }
  return {a.dtype, shape};
}

/// The element type of the first block's output that is `kSkipped` further on.
template <size_t kSkipped>
DType as_in_block(const TypeQuery& query, size_t output) {
  if (query.block_outputs.empty() || output + kSkipped >= query.block_outputs[0].size()) {
    fail("it has more outputs than its subgraph");
  }
  return query.block_outputs[0][output + kSkipped].dtype;
}

bool truth_of(const TensorView& condition) {
  if (condition.count() != 1) fail("expected one condition, got the shape {}", condition.shape);
  return condition.integer_at(0) != 0;
}

// The blocks are then_branch and else_branch, in that order.
Types infer_if(const TypeQuery& query) {
  const TensorType& condition = query.inputs[0];
  if (condition.dtype != DType::kBool) fail("expected a boolean condition, got {}", condition);
  if (condition.shape) expect_same_size(element_count(*condition.shape), 1, "the size of the condition");
  const auto branches = query.block_outputs;
  if (branches.size() != 2 || branches[0].size() != branches[1].size()) {
    fail("expected two branches with the same number of outputs");
  }
  Types outputs;
  for (size_t i = 0; i < branches[0].size(); ++i) outputs.push_back(either(branches[0][i], branches[1][i]));
  return outputs;
}

// The symbols of a loop's body may stand for other sizes in each turn, so only its numbers hold outside.
TensorType stacked_type(const TensorType& slice, int64_t axis, const Dim& count) {
  if (!slice.shape) return {slice.dtype};
  Shape shape;
  for (const Dim& size : *slice.shape) shape.push_back(size.value() ? size : Dim::unknown());
  shape.insert(shape.begin() + normalize_axis(axis, slice.rank() + 1), count);
  return {slice.dtype, shape};
}

Tensor stack(std::span<const Tensor> slices, int64_t axis, const TensorType& type) {
  Extents shape;
  if (slices.empty()) {
    for (const Dim& size : type.shape.value_or(Shape{0})) shape.push_back(size.value().value_or(0));
    return Tensor::allocate(type.dtype, shape);
  }
  const Extents& each = slices.front().shape;
  axis = normalize_axis(axis, each.rank() + 1);
  for (int at = 0; at <= each.rank(); ++at) shape.push_back(at == axis ? std::ssize(slices) : each[at - (at > axis)]);
  Tensor whole = Tensor::allocate(slices.front().dtype, shape);
  const int64_t run = byte_size(whole.dtype, each.count(axis, each.rank()));
  for (int64_t turn = 0; turn < std::ssize(slices); ++turn) {
    if (slices[turn].shape != each) fail("one turn gave the shape {} and another {}", each, slices[turn].shape);
    for (int64_t outer = 0; run > 0 && outer < each.count(0, axis); ++outer) {
      std::memcpy(whole.bytes() + (outer * std::ssize(slices) + turn) * run, slices[turn].bytes() + outer * run, run);
    }
  }
  return whole;
}

Tensor slice_at(const TensorView& whole, int64_t axis, int64_t index) {
  Extents shape;
  for (int at = 0; at < whole.shape.rank(); ++at) {
    if (at != axis) shape.push_back(whole.shape[at]);
  }
  Tensor slice = Tensor::allocate(whole.dtype, shape);
  const int64_t run = byte_size(whole.dtype, shape.count(axis, shape.rank()));
  for (int64_t outer = 0; run > 0 && outer < shape.count(0, axis); ++outer) {
    std::memcpy(slice.bytes() + outer * run, whole.bytes() + (outer * whole.shape[axis] + index) * run, run);
  }
  return slice;
}

/// What a loop's turns hand on, and what they leave behind.
struct Turns {
  std::vector<Tensor> carried;
  std::vector<std::vector<Tensor>> scanned;

  Turns(std::span<const Tensor> initial, size_t output_count) : carried(initial.begin(), initial.end()) {
    scanned.resize(std::max(output_count, carried.size()) - carried.size());
  }

  void take(std::span<const Tensor> results) {
    if (results.size() < carried.size() + scanned.size()) fail("its body has too few outputs");
    std::ranges::copy(results.first(carried.size()), carried.begin());
    for (size_t i = 0; i < scanned.size(); ++i) scanned[i].push_back(results[carried.size() + i]);
  }
};

// Loop(turns?, condition?, carried...), whose body takes (turn, condition, carried...) and gives (condition,
// carried..., scanned...).
constexpr size_t kLoopControls = 2;

Types infer_loop(const TypeQuery& query) {
  const auto initial = query.inputs.subspan(std::min(kLoopControls, query.inputs.size()));
  if (query.block_outputs.size() != 1 || query.block_outputs[0].size() <= initial.size()) {
    fail("expected a body that gives a condition and each carried value");
  }
  Types outputs;
  for (const TensorType& result : std::span(query.block_outputs[0]).subspan(1)) {
    const bool carried = outputs.size() < initial.size();
    outputs.push_back(carried ? either(initial[outputs.size()], result) : stacked_type(result, 0, Dim::unknown()));
  }
  return outputs;
}

std::vector<Tensor> run_loop(const BlockInvocation& call) {
  const auto given = [&](size_t input) { return input < call.inputs.size() && call.inputs[input].present(); };
  if (given(0) && call.inputs[0].count() != 1) fail("expected one number of turns, got {}", call.inputs[0].shape);
  const int64_t limit = given(0) ? call.inputs[0].integer_at(0) : std::numeric_limits<int64_t>::max();
  bool going = !given(1) || truth_of(call.inputs[1]);
  Turns turns(call.inputs.subspan(std::min(kLoopControls, call.inputs.size())), call.output_types.size());
  for (int64_t turn = 0; going && turn < limit; ++turn) {
    check_interrupt();
    std::vector<Tensor> arguments = {Tensor::copy_of({DType::kInt64, {}, &turn}),
                                     Tensor::copy_of({DType::kBool, {}, &going})};
    arguments.insert(arguments.end(), turns.carried.begin(), turns.carried.end());
    const std::vector<Tensor> results = call.run(0, arguments);
    if (results.empty()) fail("its body gives no condition");
    // As in ONNX Runtime, the body may end even a loop that was given no condition.
    going = truth_of(results[0]);
    turns.take(std::span(results).subspan(1));
  }
  std::vector<Tensor> outputs = std::move(turns.carried);
  for (const auto& slices : turns.scanned) outputs.push_back(stack(slices, 0, call.output_types[outputs.size()]));
  return outputs;
}

// Scan(carried..., sequences...), whose body takes (carried..., slices...) and gives (carried..., scanned...).
size_t carried_count(const Attributes& attributes, size_t inputs) {
  const int64_t sequences = attributes.integer("num_scan_inputs");
  if (sequences < 1 || sequences > static_cast<int64_t>(inputs)) fail("it cannot scan {} of its inputs", sequences);
  return inputs - sequences;
}

int64_t setting(const Attributes& attributes, std::string_view name, size_t position) {
  const Integers& list = attributes.integers(name);
  return position < list.size() ? list[position] : 0;
}

Types infer_scan(const TypeQuery& query) {
  const size_t carried = carried_count(query.attributes, query.inputs.size());
  if (query.block_outputs.size() != 1 || query.block_outputs[0].size() < carried) {
    fail("expected a body that gives each carried value");
  }
  const Dim& length = query.inputs[carried].dim(setting(query.attributes, "scan_input_axes", 0));
  Types outputs;
  for (const TensorType& result : query.block_outputs[0]) {
    const size_t at = outputs.size();
    outputs.push_back(at < carried
                          ? either(query.inputs[at], result)
                          : stacked_type(result, setting(query.attributes, "scan_output_axes", at - carried), length));
  }
  return outputs;
}

std::vector<Tensor> run_scan(const BlockInvocation& call) {
  const size_t carried = carried_count(call.attributes, call.inputs.size());
  const auto sequences = call.inputs.subspan(carried);
  const auto axis_of = [&](size_t i) {
    return normalize_axis(setting(call.attributes, "scan_input_axes", i), sequences[i].shape.rank());
  };
  const int64_t length = sequences[0].shape[axis_of(0)];
  Turns turns(call.inputs.first(carried), call.output_types.size());
  for (int64_t turn = 0; turn < length; ++turn) {
    check_interrupt();
    std::vector<Tensor> arguments = turns.carried;
    for (size_t i = 0; i < sequences.size(); ++i) {
      expect_same_size(length, sequences[i].shape[axis_of(i)], "the number of turns");
      const bool backwards = setting(call.attributes, "scan_input_directions", i) != 0;
      arguments.push_back(slice_at(sequences[i], axis_of(i), backwards ? length - 1 - turn : turn));
    }
    turns.take(call.run(0, arguments));
  }
  std::vector<Tensor> outputs = std::move(turns.carried);
  for (size_t i = 0; i < turns.scanned.size(); ++i) {
    if (setting(call.attributes, "scan_output_directions", i) != 0) std::ranges::reverse(turns.scanned[i]);
    const int64_t axis = setting(call.attributes, "scan_output_axes", i);
    outputs.push_back(stack(turns.scanned[i], axis, call.output_types[outputs.size()]));
  }
  return outputs;
}

}  // namespace

std::vector<Operator> control_flow() {
  return {
      {.name = "If",
       .infer = infer_if,
       .element_type = as_in_block<0>,
       .run_blocks = [](const BlockInvocation& call) { return call.run(truth_of(call.inputs[0]) ? 0 : 1, {}); }},
      {.name = "Loop",
       .min_inputs = 0,
       .max_inputs = Operator::kVariadic,
       .infer = infer_loop,
       .element_type = as_in_block<1>,
       .run_blocks = run_loop},
      {.name = "Scan",
       .max_inputs = Operator::kVariadic,
       .attributes = {{"num_scan_inputs", 0},
                      {"scan_input_axes", Integers{}},
                      {"scan_input_directions", Integers{}},
                      {"scan_output_axes", Integers{}},
                      {"scan_output_directions", Integers{}}},
       .infer = infer_scan,
       .element_type = as_in_block<0>,
       .run_blocks = run_scan},
  };
}

}  // namespace burnish::ops
