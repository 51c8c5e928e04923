// Operators that read a shape, or make a tensor from a few numbers.
#include <cmath>

#include "ir/ops/families.h"
#include "ir/ops/indices.h"

namespace burnish::ops {
namespace {

int64_t clamped_axis(const Attributes& attributes, std::string_view name, int64_t rank) {
  const int64_t axis = attributes.integer(name);
  return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
}

Types infer_shape(const TypeQuery& query) {
  const TensorType& data = query.inputs[0];
  if (!data.shape) return {{DType::kInt64, Shape{Dim::unknown()}}};
  const int64_t start = clamped_axis(query.attributes, "start", data.rank());
  const int64_t end = std::max(start, clamped_axis(query.attributes, "end", data.rank()));
  return {{DType::kInt64, Shape{end - start}, Shape(data.dims().begin() + start, data.dims().begin() + end)}};
}

void run_shape(const Invocation& call) {
  const Extents& shape = call.inputs[0].shape;
  const std::span<int64_t> sizes = call.outputs[0].elements<int64_t>();
  std::copy_n(shape.begin() + clamped_axis(call.attributes, "start", shape.rank()), sizes.size(), sizes.begin());
}

Types infer_size(const TypeQuery& query) {
  const TensorType& data = query.inputs[0];
  return {{DType::kInt64, Shape{}, Shape{data.shape ? element_count(*data.shape) : Dim::unknown()}}};
}

void run_size(const Invocation& call) { call.outputs[0].elements<int64_t>()[0] = call.inputs[0].count(); }

DType filler_type(const TypeQuery& query, size_t /*output*/) {
  const ConstantPtr& value = query.attributes.tensor("value");
  return value ? value->dtype() : DType::kFloat32;
}

Types infer_constant_of_shape(const TypeQuery& query) {
  const ConstantPtr& value = query.attributes.tensor("value");
  if (value && value->shape().count() != 1) fail("expected a value of one element, got {}", value->shape());
  TensorType result{filler_type(query, 0), list_of(query, 0)};
  for (const Dim& size : result.dims()) checked_size(size);
  result.contents = elements_of(result);
  if (result.contents) std::ranges::fill(*result.contents, value->materialize().integer_at(0));
  return {result};
}

void run_constant_of_shape(const Invocation& call) {
  const ConstantPtr& value = call.attributes.tensor("value");
  const Tensor filler = value ? value->materialize() : Tensor();
  copy_elements(filler, call.outputs[0], [](Extents&) { return false; }, filler.data);
}

Dim range_length(const Dim& start, const Dim& limit, const Dim& delta) {
  if (delta == 0) fail("the step is zero");
  if (!delta.value()) return Dim::derived("range", {limit - start, delta});
  const int64_t sign = *delta.value() < 0 ? -1 : 1;
  return ceil_divided(maximum((limit - start) * sign, 0), *(delta * sign).value());
}

Dim real_range_length(const TypeQuery& query) {
  if (query.tensor(0) == nullptr || query.tensor(1) == nullptr || query.tensor(2) == nullptr) return Dim::unknown();
  double distance = query.tensor(1)->real_at(0) - query.tensor(0)->real_at(0);
  if (query.inputs[0].dtype != DType::kFloat64) distance = static_cast<float>(distance);
  const double delta = query.tensor(2)->real_at(0);
  const double length = std::ceil(distance / delta);
  if (delta == 0 || !(length < 0x1p62)) fail("steps of {} never cover a distance of {}", delta, distance);
  return static_cast<int64_t>(std::max(length, 0.0));
}

Types infer_range(const TypeQuery& query) {
  const DType dtype = query.inputs[0].dtype;
  for (const TensorType& input : query.inputs) {
    expect_one_element(input);
    expect_same_dtype(query.inputs[0], input);
  }
  if (is_floating(dtype)) return {{dtype, Shape{real_range_length(query)}}};
  const Dim start = integer_of(query, 0);
  const Dim delta = integer_of(query, 2);
  TensorType result{dtype, Shape{range_length(start, integer_of(query, 1), delta)}};
  result.contents = elements_of(result);
  for (int64_t i = 0; result.contents && i < std::ssize(*result.contents); ++i) {
    (*result.contents)[i] = start + delta * i;
  }
  return {result};
}

template <class Wide>
void fill_range(const TensorView& output, Wide start, Wide delta) {
  const Line<Wide> line{output, 0, 1};
  for (int64_t i = 0; i < output.shape[0]; ++i) line.store(i, start + static_cast<Wide>(i) * delta);
}

// No element is a sum of earlier ones, so `stash_type` changes nothing.
void run_range(const Invocation& call) {
  if (is_floating(call.outputs[0].dtype)) {
    fill_range(call.outputs[0], call.inputs[0].real_at(0), call.inputs[2].real_at(0));
  } else {
    fill_range(call.outputs[0], call.inputs[0].integer_at(0), call.inputs[2].integer_at(0));
  }
}

}  // namespace

std::vector<Operator> shapes() {
  return {
      {.name = "Shape",
       .attributes = {{"start", 0}, {"end", std::numeric_limits<int64_t>::max()}},  // An end past the rank is clamped.
       .infer = infer_shape,
       .reference = run_shape,
       .element_type = always_int64,
       .takes_packed = true},
      {.name = "Size", .infer = infer_size, .reference = run_size, .element_type = always_int64, .takes_packed = true},
      {.name = "ConstantOfShape",
       .attributes = {{"value", ConstantPtr()}},  // None is a float32 zero.
       .infer = infer_constant_of_shape,
       .reference = run_constant_of_shape,
       .element_type = filler_type},
      {.name = "Range",
       .min_inputs = 3,
       .max_inputs = 3,
       .attributes = {{"stash_type", 1}},
       .infer = infer_range,
       .reference = run_range},
  };
}

}  // namespace burnish::ops
