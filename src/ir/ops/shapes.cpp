// Operators that read, make or relabel shapes.
#include "base/arithmetic.h"
#include "ir/ops/families.h"
#include "ir/ops/support.h"

namespace burnish::ops {
namespace {

Types infer_shape(const TypeQuery& query) {
  const TensorType& data = query.inputs[0];
  return {{DType::kInt64, Shape{data.rank()}, data.dims()}};
}

void run_shape(const Invocation& call) {
  std::ranges::copy(call.inputs[0].shape, call.outputs[0].elements<int64_t>().begin());
}

Dim range_length(const Dim& start, const Dim& limit, const Dim& delta) {
  if (delta == 0) fail("the step is zero");
  Dim distance = limit - start;
  if (delta == 1 && distance.never_negative()) return distance;
  if (!distance.value() || !delta.value()) return Dim::unknown();
  const int64_t sign = *delta.value() < 0 ? -1 : 1;
  return ceil_div(std::max<int64_t>(*distance.value() * sign, 0), *delta.value() * sign);
}

Types infer_range(const TypeQuery& query) {
  std::vector<Dim> bounds;
  for (const TensorType& input : query.inputs) {
    expect_rank(input, 0);
    expect_same_dtype(query.inputs[0], input);
    bounds.push_back(input.contents ? input.contents->front() : Dim::unknown());
  }
  return {{query.inputs[0].dtype, Shape{range_length(bounds[0], bounds[1], bounds[2])}}};
}

void run_range(const Invocation& call) {
  const int64_t start = call.inputs[0].integer_at(0);
  const int64_t delta = call.inputs[2].integer_at(0);
  const Line<int64_t> output{call.outputs[0], 0, 1};
  for (int64_t i = 0; i < call.outputs[0].shape[0]; ++i) output.store(i, start + i * delta);
}

Types viewed_as(const TensorType& data, Shape shape) {
  const bool still_followed = shape.size() <= 1;
  return {{data.dtype, std::move(shape), still_followed ? data.contents : std::nullopt}};
}

// A zero copies the input's size on that axis, and one -1 takes what is left.
Types infer_reshape(const TypeQuery& query) {
  const TensorType& data = query.inputs[0];
  const TensorType& target = query.inputs[1];
  expect_rank(target, 1);
  if (!target.contents) return viewed_as(data, Shape(target.fixed(0), Dim::unknown()));
  Shape shape = *target.contents;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] == 0) shape[axis] = data.dim(axis);
  }
  const Dim count = element_count(data.dims());
  if (const auto rest = std::ranges::find(shape, Dim(-1)); rest != shape.end()) {
    *rest = 1;
    *rest = count.divided_by(element_count(shape));
  }
  const Dim excess = element_count(shape) - count;
  if (excess != 0 && (excess.value() || (count.value() && extents_of(*target.contents)))) {
    fail("cannot give {} the shape {}", data, *target.contents);
  }
  if (excess != 0) shape.assign(shape.size(), Dim::unknown());
  return viewed_as(data, shape);
}

Integers sorted_axes(const TensorType& axes, int64_t rank) {
  Integers sorted = axes.numbers();
  for (int64_t& axis : sorted) axis = normalize_axis(axis, rank);
  std::ranges::sort(sorted);
  if (std::ranges::adjacent_find(sorted) != sorted.end()) fail("the axes [{}] repeat", join(sorted));
  return sorted;
}

Types infer_unsqueeze(const TypeQuery& query) {
  Shape shape = query.inputs[0].dims();
  for (const int64_t axis : sorted_axes(query.inputs[1], std::ssize(shape) + std::ssize(query.inputs[1].numbers()))) {
    shape.insert(shape.begin() + axis, 1);
  }
  return viewed_as(query.inputs[0], shape);
}

Types infer_squeeze(const TypeQuery& query) {
  Shape shape = query.inputs[0].dims();
  int64_t removed = 0;
  for (const int64_t axis : sorted_axes(query.inputs[1], std::ssize(shape))) {
    expect_same_size(shape[axis - removed], 1, "the size of a squeezed axis");
    shape.erase(shape.begin() + axis - removed++);
  }
  return viewed_as(query.inputs[0], shape);
}

Operator view(std::string_view name, int inputs, Types (*infer)(const TypeQuery&)) {
  return {name, inputs, inputs, Operator::Kind::kView, {}, infer, [](const Invocation& call) {
            std::copy_n(call.inputs[0].bytes(), call.inputs[0].size_bytes(), call.outputs[0].bytes());
          }};
}

}  // namespace

std::vector<Operator> shapes() {
  return {
      {.name = "Shape", .infer = infer_shape, .reference = run_shape},
      {.name = "Range", .min_inputs = 3, .max_inputs = 3, .infer = infer_range, .reference = run_range},
      view("Identity", 1, [](const TypeQuery& query) { return Types{query.inputs[0]}; }),
      view("Reshape", 2, infer_reshape),
      view("Unsqueeze", 2, infer_unsqueeze),
      view("Squeeze", 2, infer_squeeze),
  };
}

}  // namespace burnish::ops
