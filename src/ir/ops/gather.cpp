// Operators that read the elements that indices name.
#include "ir/ops/families.h"
#include "ir/ops/indices.h"

namespace burnish::ops {
namespace {

Types infer_gather(const TypeQuery& query) {
  const TensorType& data = query.inputs[0];
  const TensorType& indices = query.inputs[1];
  expect_indices(indices);
  const auto axis = data.dims().begin() + normalize_axis(query.attributes.integer("axis"), data.rank());
  Shape shape(data.dims().begin(), axis);
  shape.insert(shape.end(), indices.dims().begin(), indices.dims().end());
  shape.insert(shape.end(), axis + 1, data.dims().end());
  TensorType result{data.dtype, shape};
  if (data.contents && indices.contents) {
    result.contents.emplace();
    for (const Dim& index : *indices.contents) {
      result.contents->push_back(index.value() ? (*data.contents)[checked_index(*index.value(), data.fixed(0))]
                                               : Dim::unknown());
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

Types infer_gather_elements(const TypeQuery& query) {
  const TensorType& data = query.inputs[0];
  const TensorType& indices = query.inputs[1];
  expect_element_indices(data, indices, query.attributes.integer("axis"));
  return {{data.dtype, indices.shape}};
}

void run_gather_elements(const Invocation& call) {
  const TensorView& data = call.inputs[0];
  const TensorView& indices = call.inputs[1];
  const int64_t axis = normalize_axis(call.attributes.integer("axis"), data.shape.rank());
  copy_elements(data, call.outputs[0], [&](Extents& place) {
    place[axis] = checked_index(index_at(indices, position_of(place, indices.shape)), data.shape[axis]);
    return true;
  });
}

// The last axis of the indices holds tuples, which index the data's axes after the batch axes.
Types infer_gather_nd(const TypeQuery& query) {
  const TensorType& data = query.inputs[0];
  const TensorType& indices = query.inputs[1];
  expect_indices(indices);
  const int64_t batch_axes = query.attributes.integer("batch_dims");
  const int64_t tuple = indices.fixed(-1);
  if (batch_axes < 0 || batch_axes >= indices.rank() || tuple > data.rank() - batch_axes) {
    fail("{} cannot index {} with {} batch axes", indices, data, batch_axes);
  }
  Shape shape(indices.dims().begin(), indices.dims().end() - 1);
  for (int64_t axis = 0; axis < batch_axes; ++axis) {
    shape[axis] = agreed_size(shape[axis], data.dim(axis), "a batch axis");
  }
  shape.insert(shape.end(), data.dims().begin() + batch_axes + tuple, data.dims().end());
  return {{data.dtype, shape}};
}

void run_gather_nd(const Invocation& call) {
  const TensorView& data = call.inputs[0];
  const TensorView& indices = call.inputs[1];
  const int64_t batch_axes = call.attributes.integer("batch_dims");
  const int64_t slice = byte_size(data.dtype, data.shape.count(batch_axes + indices.shape.back(), data.shape.rank()));
  const int64_t tuples = indices.shape.count(0, indices.shape.rank() - 1);
  for (int64_t i = 0; i < tuples; ++i) {
    std::copy_n(data.bytes() + slice_named_by(indices, i, data.shape, batch_axes) * slice, slice,
                call.outputs[0].bytes() + i * slice);
  }
}

Operator gatherer(std::string_view name, std::string setting, Types (*infer)(const TypeQuery&),
                  void (*reference)(const Invocation&)) {
  return {name, 2, 2, Operator::Kind::kGeneral, {{std::move(setting), 0}}, infer, reference};
}

}  // namespace

std::vector<Operator> gather() {
  return {
      gatherer("Gather", "axis", infer_gather, run_gather),
      gatherer("GatherElements", "axis", infer_gather_elements, run_gather_elements),
      gatherer("GatherND", "batch_dims", infer_gather_nd, run_gather_nd),
  };
}

}  // namespace burnish::ops
