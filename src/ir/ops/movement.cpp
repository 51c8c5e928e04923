// Operators that reorder, join, split or repeat elements without looking at them.
#include "ir/ops/families.h"
#include "ir/ops/indices.h"

namespace burnish::ops {
namespace {

// An empty `perm` reverses the axes.
Types infer_transpose(const TypeQuery& query) {
  const TensorType& data = query.inputs[0];
  const Integers& order = query.attributes.integers("perm");
  if (order.empty()) return {{data.dtype, Shape(data.dims().rbegin(), data.dims().rend()), data.contents}};
  const int64_t rank = data.shape ? data.rank() : std::min<int64_t>(std::ssize(order), kMaxRank);
  Shape shape;
  for (int64_t axis = 0; axis < std::ssize(order); ++axis) {
    if (std::ssize(order) != rank || std::ranges::count(order, axis) != 1) {
      fail("[{}] is not an order of the axes of {}", join(order), data);
    }
    shape.push_back(data.shape ? data.dim(order[axis]) : Dim::unknown());
  }
  return {{data.dtype, shape, data.contents}};
}

void run_transpose(const Invocation& call) {
  const Integers& order = call.attributes.integers("perm");
  copy_elements(call.inputs[0], call.outputs[0], [&](Extents& place) {
    const Extents own = place;
    for (int axis = 0; axis < own.rank(); ++axis)
      place[order.empty() ? own.rank() - 1 - axis : order[axis]] = own[axis];
    return true;
  });
}

// PyTorch joins an empty vector to tensors of any rank, and exports that. So a vector that may be empty tells the
// rank only when all inputs have a shape.
int64_t concat_rank(std::span<const TensorType> inputs) {
  int64_t rank = 0;
  bool certain = false;
  for (const TensorType& input : inputs) {
    if (!input.shape) continue;
    rank = std::max(rank, input.rank());
    certain = certain || input.rank() != 1 || (input.dim(0) - 1).never_negative();
  }
  const auto has_shape = [](const TensorType& input) { return input.shape.has_value(); };
  if (!certain && !std::ranges::all_of(inputs, has_shape)) fail("the rank of a value is not known");
  return rank;
}

Types infer_concat(const TypeQuery& query) {
  const int64_t rank = concat_rank(query.inputs);
  const int64_t axis = normalize_axis(query.attributes.integer("axis"), rank);
  Shape shape(rank, Dim::unknown());
  shape[axis] = 0;
  for (const TensorType& input : query.inputs) {
    expect_same_dtype(query.inputs[0], input);
    if (!input.shape) shape[axis] = Dim::unknown();
    if (!input.shape || (input.rank() == 1 && input.dim(0) == 0)) continue;
    expect_rank(input, rank);
    for (int64_t at = 0; at < rank; ++at) {
      const Dim& size = input.dim(at);
      shape[at] = at == axis ? shape[at] + size : agreed_size(shape[at], size, "an axis that is not joined");
    }
  }
  TensorType result{query.inputs[0].dtype, shape};
  if (!elements_of(result)) return {result};
  std::vector<Dim> contents;
  for (const TensorType& input : query.inputs) {
    const auto elements = elements_of(input);
    if (!elements) return {result};
    contents.insert(contents.end(), elements->begin(), elements->end());
  }
  result.contents = std::move(contents);
  return {result};
}

// Visits the runs of `whole`'s bytes in order, each with its place in one of the parts.
void for_each_run(const TensorView& whole, std::span<const TensorView> parts, int64_t axis,
                  FunctionRef<void(std::byte* in_whole, std::byte* in_part, int64_t bytes)> visit) {
  const int64_t outer = whole.shape.count(0, normalize_axis(axis, whole.shape.rank()));
  std::byte* next = whole.bytes();
  for (int64_t i = 0; i < outer; ++i) {
    for (const TensorView& part : parts) {
      const int64_t bytes = part.size_bytes() / outer;
      visit(next, part.bytes() + i * bytes, bytes);
      next += bytes;
    }
  }
}

void run_concat(const Invocation& call) {
  for_each_run(call.outputs[0], call.inputs, call.attributes.integer("axis"),
               [](std::byte* whole, std::byte* part, int64_t bytes) { std::copy_n(part, bytes, whole); });
}

std::vector<Dim> listed_parts(const TypeQuery& query, const Dim& whole) {
  const TensorType& list = query.inputs[1];
  expect_indices(list);
  const TensorView* tensor = query.tensor(1);
  const int64_t count = query.output_count > 0 ? static_cast<int64_t>(query.output_count) : list.fixed(0);
  if (list.shape) expect_same_size(element_count(*list.shape), count, "the number of parts");
  std::vector<Dim> sizes = list.contents.value_or(std::vector(count, Dim::unknown()));
  Dim total = 0;
  for (int64_t part = 0; part < count; ++part) {
    if (tensor != nullptr) sizes[part] = index_at(*tensor, part);
    total = total + checked_size(sizes[part]);
  }
  expect_same_size(whole, total, "the size of the split axis");
  return sizes;
}

// The last takes what the others leave.
std::vector<Dim> equal_parts(const TypeQuery& query, const Dim& whole) {
  const auto listed = static_cast<int64_t>(query.output_count);
  const int64_t stated = query.attributes.integer("num_outputs");
  const int64_t count = stated != 0 ? stated : listed;
  if (count < 1 || count > Operator::kVariadic || (listed > 0 && listed != count)) {
    fail("cannot split into {} parts with {} outputs", count, listed);
  }
  std::vector<Dim> sizes(count, ceil_divided(whole, count));
  sizes.back() = whole - sizes[0] * (count - 1);
  if (sizes.back().value().value_or(0) < 0) fail("cannot split a size of {} into {} parts", whole, count);
  return sizes;
}

Types infer_split(const TypeQuery& query) {
  const TensorType& data = query.inputs[0];
  const int64_t axis = normalize_axis(query.attributes.integer("axis"), data.rank());
  Types parts;
  Dim start = 0;
  for (const Dim& size : (query.inputs[1].present() ? listed_parts : equal_parts)(query, data.dim(axis))) {
    TensorType& part = parts.emplace_back(TensorType{data.dtype, data.shape});
    (*part.shape)[axis] = size;
    const Dim end = start + size;
    if (data.contents && start.value() && end.value() && *end.value() <= std::ssize(*data.contents) &&
        start.never_negative()) {
      part.contents.emplace(data.contents->begin() + *start.value(), data.contents->begin() + *end.value());
    }
    start = end;
  }
  if (parts.empty()) fail("cannot split into no parts");
  return parts;
}

void run_split(const Invocation& call) {
  for_each_run(call.inputs[0], call.outputs, call.attributes.integer("axis"),
               [](std::byte* whole, std::byte* part, int64_t bytes) { std::copy_n(whole, bytes, part); });
}

Types repeated_as(const TensorType& data, Shape shape) {
  TensorType result{data.dtype, std::move(shape)};
  if (data.contents && !data.contents->empty()) result.contents = elements_of(result);
  for (size_t i = 0; result.contents && i < result.contents->size(); ++i) {
    (*result.contents)[i] = (*data.contents)[i % data.contents->size()];
  }
  return {result};
}

Types infer_expand(const TypeQuery& query) {
  const Shape target = list_of(query, 1);
  for (const Dim& size : target) checked_size(size);
  return repeated_as(query.inputs[0], broadcast(query.inputs[0].dims(), target));
}

Types infer_tile(const TypeQuery& query) {
  const TensorType& data = query.inputs[0];
  const auto repeats = elements_of(query.inputs[1]);
  if (!repeats && query.tensor(1) == nullptr) return {{data.dtype, Shape(data.rank(), Dim::unknown())}};
  Shape shape = list_of(query, 1);
  if (data.shape) expect_rank(data, std::ssize(shape));
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    shape[axis] = checked_size(shape[axis]) * (data.shape ? data.dim(axis) : Dim::unknown());
  }
  return repeated_as(data, shape);
}

// Expand is a Tile of the axes of size 1, and of new ones in front.
void run_repeat(const Invocation& call) {
  const Extents& sizes = call.inputs[0].shape;
  copy_elements(call.inputs[0], call.outputs[0], [&](Extents& place) {
    const int added = place.rank() - sizes.rank();
    for (int axis = 0; axis < sizes.rank(); ++axis) place[axis] = place[axis + added] % sizes[axis];
    return true;
  });
}

}  // namespace

std::vector<Operator> movement() {
  return {
      {.name = "Transpose", .attributes = {{"perm", Integers{}}}, .infer = infer_transpose, .reference = run_transpose},
      {.name = "Concat",
       .max_inputs = Operator::kVariadic,
       .attributes = {{"axis", 0}},
       .infer = infer_concat,
       .reference = run_concat},
      {.name = "Split",
       .max_inputs = 2,
       .attributes = {{"axis", 0}, {"num_outputs", 0}},  // Zero: as many as the node has.
       .infer = infer_split,
       .reference = run_split},
      {.name = "Expand", .min_inputs = 2, .max_inputs = 2, .infer = infer_expand, .reference = run_repeat},
      {.name = "Tile", .min_inputs = 2, .max_inputs = 2, .infer = infer_tile, .reference = run_repeat},
  };
}

}  // namespace burnish::ops
