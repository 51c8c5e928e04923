// Operators that copy elements without looking at them.
#include <cstring>

#include "ir/ops/families.h"
#include "ir/ops/support.h"

namespace burnish::ops {
namespace {

int64_t checked_index(int64_t index, int64_t size) {
  if (index < -size || index >= size) fail("the index {} is out of range for an axis of size {}", index, size);
  return index < 0 ? index + size : index;
}

Types infer_gather(const TypeQuery& query) {
  const TensorType& data = query.inputs[0];
  const TensorType& indices = query.inputs[1];
  if (indices.dtype != DType::kInt64 && indices.dtype != DType::kInt32) fail("expected indices, got {}", indices);
  const auto axis = data.dims().begin() + normalize_axis(query.attributes.integer("axis"), data.rank());
  Shape shape(data.dims().begin(), axis);
  shape.insert(shape.end(), indices.dims().begin(), indices.dims().end());
  shape.insert(shape.end(), axis + 1, data.dims().end());
  TensorType result{data.dtype, shape};
  if (data.contents && indices.contents && extents_of(*indices.contents)) {
    result.contents.emplace();
    for (const int64_t index : indices.numbers()) {
      result.contents->push_back((*data.contents)[checked_index(index, std::ssize(*data.contents))]);
    }
  }
  return {result};
}

void run_gather(const Invocation& call) {
  const TensorView& data = call.inputs[0];
  const TensorView& indices = call.inputs[1];
  const int64_t axis = normalize_axis(call.attributes.integer("axis"), data.shape.rank());
  const int64_t size = data.shape[axis];
  const int64_t slice = byte_size(data.dtype, data.shape.count(axis + 1, data.shape.rank()));
  std::byte* next = call.outputs[0].bytes();
  for (int64_t outer = 0; outer < data.shape.count(0, axis); ++outer) {
    Line<int64_t>{indices, 0, 1}.for_each(indices.count(), [&](int64_t, int64_t index) {
      next = std::copy_n(data.bytes() + (outer * size + checked_index(index, size)) * slice, slice, next);
    });
  }
}

Types infer_transpose(const TypeQuery& query) {
  const TensorType& data = query.inputs[0];
  const Integers& order = query.attributes.integers("perm");
  Shape shape;
  for (int64_t axis = 0; axis < data.rank(); ++axis) {
    if (std::ssize(order) != data.rank() || std::ranges::count(order, axis) != 1) {
      fail("[{}] is not an order of the axes of {}", join(order), data);
    }
    shape.push_back(data.dim(order[axis]));
  }
  return {{data.dtype, shape}};
}

void run_transpose(const Invocation& call) {
  const TensorView& data = call.inputs[0];
  const TensorView& output = call.outputs[0];
  const Extents own = strides_of(data.shape);
  Extents strides;
  for (int axis = 0; axis < own.rank(); ++axis) strides.push_back(own[call.attributes.integers("perm")[axis]]);
  const int64_t size = byte_size(data.dtype, 1);
  const int64_t count = output.count();
  for (int64_t i = 0; i < count; ++i) {
    std::memcpy(output.bytes() + i * size, data.bytes() + offset_at(i, output.shape, own.rank(), strides) * size, size);
  }
}

Types infer_concat(const TypeQuery& query) {
  TensorType result = query.inputs[0];
  const int64_t axis = normalize_axis(query.attributes.integer("axis"), result.rank());
  for (const TensorType& input : query.inputs.subspan(1)) {
    expect_same_dtype(result, input);
    expect_rank(input, result.rank());
    for (int64_t other = 0; other < result.rank(); ++other) {
      if (other != axis) expect_same_size(result.dim(other), input.dim(other), "an axis that is not joined");
    }
    (*result.shape)[axis] = result.dim(axis) + input.dim(axis);
    if (result.contents && input.contents && result.contents->size() + input.contents->size() <= kMaxRank) {
      result.contents->insert(result.contents->end(), input.contents->begin(), input.contents->end());
    } else {
      result.contents.reset();
    }
  }
  return {result};
}

void run_concat(const Invocation& call) {
  const TensorView& output = call.outputs[0];
  const int64_t axis = normalize_axis(call.attributes.integer("axis"), output.shape.rank());
  for (const TensorView& input : call.inputs) {
    for (int other = 0; other < output.shape.rank(); ++other) {
      if (other != axis) expect_same_size(output.shape[other], input.shape[other], "an axis that is not joined");
    }
  }
  const int64_t outer = output.shape.count(0, axis);
  std::byte* next = output.bytes();
  for (int64_t i = 0; i < outer; ++i) {
    for (const TensorView& input : call.inputs) {
      const int64_t slice = input.size_bytes() / outer;
      next = std::copy_n(input.bytes() + i * slice, slice, next);
    }
  }
}

}  // namespace

std::vector<Operator> movement() {
  return {
      {.name = "Gather",
       .min_inputs = 2,
       .max_inputs = 2,
       .attributes = {{"axis", 0}},
       .infer = infer_gather,
       .reference = run_gather},
      {.name = "Transpose", .attributes = {{"perm", Integers{}}}, .infer = infer_transpose, .reference = run_transpose},
      {.name = "Concat",
       .max_inputs = Operator::kVariadic,
       .attributes = {{"axis", 0}},
       .infer = infer_concat,
       .reference = run_concat},
  };
}

}  // namespace burnish::ops
