// Operators that place elements by a fixed pattern: triangles, diagonals, blocks and reversals.
#include "base/arithmetic.h"
#include "ir/ops/families.h"
#include "ir/ops/indices.h"

namespace burnish::ops {
namespace {

Types infer_trilu(const TypeQuery& query) {
  const TensorType& data = query.inputs[0];
  if (data.rank() < 2) fail("expected matrices, got {}", data);
  if (query.inputs[1].present()) {
    expect_indices(query.inputs[1]);
    expect_one_element(query.inputs[1]);
  }
  return {data};
}

void run_trilu(const Invocation& call) {
  const int64_t diagonal = call.inputs[1].present() ? index_at(call.inputs[1], 0) : 0;
  const bool upper = call.attributes.integer("upper") != 0;
  copy_elements(call.inputs[0], call.outputs[0], [&](Extents& place) {
    const int64_t above = place.back() - place[place.rank() - 2];
    return upper ? above >= diagonal : above <= diagonal;
  });
}

DType eye_type(const TypeQuery& query, size_t /*output*/) {
  const int64_t number = query.attributes.integer("dtype");
  if (number == 0) return query.inputs[0].dtype;
  const auto dtype = dtype_from_number(number);
  if (!dtype) fail("there is no element type {}", number);
  return *dtype;
}

Types infer_eye_like(const TypeQuery& query) {
  expect_rank(query.inputs[0], 2);
  return {{eye_type(query, 0), query.inputs[0].shape}};
}

void run_eye_like(const Invocation& call) {
  const int64_t diagonal = call.attributes.integer("k");
  const Line<int64_t> output{call.outputs[0], 0, 1};
  for_each_place(call.outputs[0].shape, [&](int64_t position, const Extents& place) {
    output.store(position, place[1] - place[0] == diagonal ? 1 : 0);
  });
}

// The inputs are the indices, the depth, and the values for off and on.
Types infer_one_hot(const TypeQuery& query) {
  const TensorType& values = query.inputs[2];
  if (values.shape && element_count(*values.shape).value().value_or(2) != 2)
    fail("expected two values, got {}", values);
  Shape shape = query.inputs[0].dims();
  const int64_t axis = normalize_axis(query.attributes.integer("axis"), std::ssize(shape) + 1);
  shape.insert(shape.begin() + axis, checked_size(integer_of(query, 1)));
  return {{values.dtype, shape}};
}

void run_one_hot(const Invocation& call) {
  const Extents& shape = call.outputs[0].shape;
  const int64_t axis = normalize_axis(call.attributes.integer("axis"), shape.rank());
  const int64_t depth = shape[axis];
  const int64_t inner = shape.count(axis + 1, shape.rank());
  const TensorView& values = call.inputs[2];
  const int64_t size = byte_size(values.dtype, 1);
  copy_elements(values, call.outputs[0], [](Extents&) { return false; }, values.data);
  Line<int64_t>{call.inputs[0], 0, 1}.for_each(call.inputs[0].count(), [&](int64_t at, int64_t index) {
    if (index < -depth || index >= depth || (index < 0 && call.inputs[0].dtype == DType::kUint64)) return;
    const int64_t position = (at / inner * depth + checked_index(index, depth)) * inner + at % inner;
    std::copy_n(values.bytes() + size, size, call.outputs[0].bytes() + position * size);
  });
}

// In DCR a channel's place in its block varies slowest, and in CRD fastest.
bool is_crd(const Attributes& attributes) { return choice_of(attributes, "mode", {"DCR", "CRD"}) == 1; }

int64_t checked_block(const TypeQuery& query) {
  expect_rank(query.inputs[0], 4);
  is_crd(query.attributes);
  const int64_t block = query.attributes.integer("blocksize");
  if (block < 1) fail("the block size {} is not positive", block);
  return block;
}

Dim whole_part(const Dim& size, int64_t divisor) {
  if (size.value().value_or(0) % divisor != 0) fail("the size {} is not a multiple of {}", size, divisor);
  return size.floor_divided(divisor);
}

Types infer_depth_to_space(const TypeQuery& query) {
  const TensorType& x = query.inputs[0];
  const int64_t block = checked_block(query);
  const Dim channels = whole_part(x.dim(1), checked_multiply(block, block));
  return {{x.dtype, Shape{x.dim(0), channels, x.dim(2) * block, x.dim(3) * block}}};
}

void run_depth_to_space(const Invocation& call) {
  const int64_t block = call.attributes.integer("blocksize");
  const int64_t channels = call.outputs[0].shape[1];
  const bool crd = is_crd(call.attributes);
  copy_elements(call.inputs[0], call.outputs[0], [&](Extents& place) {
    const int64_t cell = place[2] % block * block + place[3] % block;
    const int64_t channel = crd ? place[1] * block * block + cell : cell * channels + place[1];
    place = {place[0], channel, place[2] / block, place[3] / block};
    return true;
  });
}

Types infer_space_to_depth(const TypeQuery& query) {
  const TensorType& x = query.inputs[0];
  const int64_t block = checked_block(query);
  return {
      {x.dtype, Shape{x.dim(0), x.dim(1) * block * block, whole_part(x.dim(2), block), whole_part(x.dim(3), block)}}};
}

void run_space_to_depth(const Invocation& call) {
  const int64_t block = call.attributes.integer("blocksize");
  const int64_t channels = call.inputs[0].shape[1];
  const bool crd = is_crd(call.attributes);
  copy_elements(call.inputs[0], call.outputs[0], [&](Extents& place) {
    const int64_t cell = crd ? place[1] % (block * block) : place[1] / channels;
    const int64_t channel = crd ? place[1] / (block * block) : place[1] % channels;
    place = {place[0], channel, place[2] * block + cell / block, place[3] * block + cell % block};
    return true;
  });
}

Types infer_reverse_sequence(const TypeQuery& query) {
  const TensorType& data = query.inputs[0];
  const TensorType& lengths = query.inputs[1];
  const int64_t batch_axis = normalize_axis(query.attributes.integer("batch_axis"), data.rank());
  if (batch_axis == normalize_axis(query.attributes.integer("time_axis"), data.rank())) {
    fail("the batch axis cannot be the time axis");
  }
  expect_indices(lengths);
  if (lengths.shape) expect_same_size(element_count(*lengths.shape), data.dim(batch_axis), "the batch size");
  return {data};
}

void run_reverse_sequence(const Invocation& call) {
  const Extents& shape = call.inputs[0].shape;
  const int64_t batch = normalize_axis(call.attributes.integer("batch_axis"), shape.rank());
  const int64_t time = normalize_axis(call.attributes.integer("time_axis"), shape.rank());
  copy_elements(call.inputs[0], call.outputs[0], [&](Extents& place) {
    const int64_t length = index_at(call.inputs[1], place[batch]);
    if (length < 0 || length > shape[time]) fail("the length {} is out of range for {} steps", length, shape[time]);
    if (place[time] < length) place[time] = length - 1 - place[time];
    return true;
  });
}

}  // namespace

std::vector<Operator> patterns() {
  const Attributes blocks = {{"blocksize", 0}, {"mode", "DCR"}};  // A node must give the size.
  return {
      {.name = "Trilu", .max_inputs = 2, .attributes = {{"upper", 1}}, .infer = infer_trilu, .reference = run_trilu},
      {.name = "EyeLike",
       .attributes = {{"dtype", 0}, {"k", 0}},  // A type of zero is the input's.
       .infer = infer_eye_like,
       .reference = run_eye_like,
       .element_type = eye_type},
      {.name = "OneHot",
       .min_inputs = 3,
       .max_inputs = 3,
       .attributes = {{"axis", -1}},
       .infer = infer_one_hot,
       .reference = run_one_hot,
       .element_type = [](const TypeQuery& query, size_t) { return query.inputs[2].dtype; }},
      {.name = "DepthToSpace", .attributes = blocks, .infer = infer_depth_to_space, .reference = run_depth_to_space},
      {.name = "SpaceToDepth", .attributes = blocks, .infer = infer_space_to_depth, .reference = run_space_to_depth},
      {.name = "ReverseSequence",
       .min_inputs = 2,
       .max_inputs = 2,
       .attributes = {{"batch_axis", 1}, {"time_axis", 0}},
       .infer = infer_reverse_sequence,
       .reference = run_reverse_sequence},
  };
}

}  // namespace burnish::ops
