// Operators that choose elements by their values, so that the size of a result may depend on data.
#include <bit>
#include <cmath>
#include <numeric>

#include "ir/ops/families.h"
#include "ir/ops/indices.h"

namespace burnish::ops {
namespace {

constexpr uint64_t kSignBit = uint64_t{1} << 63;

// Unsigned numbers in the order of the elements. The two zeros are equal, and so are all NaNs, which come last.
std::vector<uint64_t> sort_keys(const TensorView& tensor) {
  std::vector<uint64_t> keys(tensor.count());
  if (is_floating(tensor.dtype)) {
    Line<double>{tensor, 0, 1}.for_each(tensor.count(), [&](int64_t at, double value) {
      const auto bits = std::bit_cast<uint64_t>(value == 0 ? 0 : value);
      keys[at] = std::isnan(value) ? ~uint64_t{0} : value < 0 ? ~bits : bits | kSignBit;
    });
  } else {
    const uint64_t flip = tensor.dtype == DType::kUint64 ? 0 : kSignBit;
    Line<int64_t>{tensor, 0, 1}.for_each(
        tensor.count(), [&](int64_t at, int64_t value) { keys[at] = static_cast<uint64_t>(value) ^ flip; });
  }
  return keys;
}

Integers nonzero_positions(const TensorView& tensor) {
  Integers positions;
  Line<double>{tensor, 0, 1}.for_each(tensor.count(), [&](int64_t at, double value) {
    if (value != 0) positions.push_back(at);
  });
  return positions;
}

Types infer_nonzero(const TypeQuery& query) {
  const TensorType& data = query.inputs[0];
  const Dim count = query.tensor(0) != nullptr ? std::ssize(nonzero_positions(*query.tensor(0))) : Dim::unknown();
  return {{DType::kInt64, Shape{data.shape ? data.rank() : Dim::unknown(), count}}};
}

void run_nonzero(const Invocation& call) {
  const Extents& shape = call.inputs[0].shape;
  const Extents strides = strides_of(shape);
  const Integers positions = nonzero_positions(call.inputs[0]);
  int64_t* next = call.outputs[0].elements<int64_t>().data();
  for (int axis = 0; axis < shape.rank(); ++axis) {
    for (const int64_t position : positions) *next++ = position / strides[axis] % shape[axis];
  }
}

// The shape of some slices along the node's axis, or of some elements where it has none.
Shape shape_of_chosen(const TypeQuery& query, const Dim& count) {
  const int64_t axis = query.attributes.integer("axis");
  if (axis == kNoAxis) return {count};
  Shape shape = query.inputs[0].dims();
  shape[normalize_axis(axis, std::ssize(shape))] = count;
  return shape;
}

// A tensor as [outer, size, inner], around the node's axis.
struct Slices {
  int64_t outer = 1;
  int64_t size;
  int64_t inner = 1;

  Slices(const Extents& shape, const Attributes& attributes) : size(shape.count()) {
    if (attributes.integer("axis") == kNoAxis) return;
    const int64_t axis = normalize_axis(attributes.integer("axis"), shape.rank());
    outer = shape.count(0, axis);
    size = shape[axis];
    inner = shape.count(axis + 1, shape.rank());
  }
};

void copy_chosen(const Invocation& call, const Integers& chosen) {
  if (call.outputs[0].count() == 0) return;
  const TensorView& data = call.inputs[0];
  const Slices slices(data.shape, call.attributes);
  const int64_t bytes = byte_size(data.dtype, slices.inner);
  std::byte* next = call.outputs[0].bytes();
  for (int64_t outer = 0; outer < slices.outer; ++outer) {
    for (const int64_t index : chosen) {
      next = std::copy_n(data.bytes() + (outer * slices.size + checked_index(index, slices.size)) * bytes, bytes, next);
    }
  }
}

Types infer_compress(const TypeQuery& query) {
  const TensorType& condition = query.inputs[1];
  if (condition.dtype != DType::kBool) fail("expected a boolean condition, got {}", condition);
  if (condition.shape) expect_rank(condition, 1);
  const Dim count = query.tensor(1) != nullptr ? std::ssize(nonzero_positions(*query.tensor(1))) : Dim::unknown();
  return {{query.inputs[0].dtype, shape_of_chosen(query, count)}};
}

void run_compress(const Invocation& call) { copy_chosen(call, nonzero_positions(call.inputs[1])); }

// The indices of equal slices, a list for each different slice, in the order of the output.
std::vector<Integers> equal_slices(const TensorView& data, const Attributes& attributes) {
  const Slices slices(data.shape, attributes);
  if (data.count() == 0 && slices.size > 0) fail("the slices of {} are empty", data.shape);
  const std::vector<uint64_t> keys = sort_keys(data);
  const auto precedes = [&](int64_t a, int64_t b) {
    for (int64_t i = 0; i < slices.outer * slices.inner; ++i) {
      const uint64_t* line = &keys[i / slices.inner * slices.size * slices.inner + i % slices.inner];
      if (line[a * slices.inner] != line[b * slices.inner]) return line[a * slices.inner] < line[b * slices.inner];
    }
    return false;
  };
  Integers order(slices.size);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, precedes);
  std::vector<Integers> groups;
  for (const int64_t index : order) {
    if (groups.empty() || precedes(groups.back().front(), index)) groups.emplace_back();
    groups.back().push_back(index);
  }
  if (attributes.integer("sorted") == 0) std::ranges::sort(groups);
  return groups;
}

// The outputs are the slices, where each first comes, which one each input slice is, and how often each comes.
Types infer_unique(const TypeQuery& query) {
  const TensorType& data = query.inputs[0];
  const int64_t axis = query.attributes.integer("axis");
  const Dim count =
      query.tensor(0) != nullptr ? std::ssize(equal_slices(*query.tensor(0), query.attributes)) : Dim::fresh();
  const Dim size = axis != kNoAxis ? data.dim(axis) : data.shape ? element_count(*data.shape) : Dim::unknown();
  const TensorType one_each{DType::kInt64, Shape{count}};
  return {{data.dtype, shape_of_chosen(query, count)}, one_each, {DType::kInt64, Shape{size}}, one_each};
}

void run_unique(const Invocation& call) {
  const auto store = [&](size_t output, int64_t at, int64_t value) {
    if (output < call.outputs.size()) call.outputs[output].elements<int64_t>()[at] = value;
  };
  Integers firsts;
  for (const Integers& group : equal_slices(call.inputs[0], call.attributes)) {
    const int64_t number = std::ssize(firsts);
    firsts.push_back(group.front());
    store(1, number, group.front());
    for (const int64_t index : group) store(2, index, number);
    store(3, number, std::ssize(group));
  }
  copy_chosen(call, firsts);
}

Types infer_top_k(const TypeQuery& query) {
  const TensorType& data = query.inputs[0];
  expect_indices(query.inputs[1]);
  Dim count = checked_size(integer_of(query, 1));
  if (!count.known()) count = Dim::fresh();
  const Dim& size = data.dim(query.attributes.integer("axis"));
  if ((count - size).value().value_or(0) > 0) fail("cannot take the top {} of {} elements", count, size);
  const Shape shape = shape_of_chosen(query, count);
  return {{data.dtype, shape}, {DType::kInt64, shape}};
}

// The result is sorted even where it need not be. Of equal elements the first wins.
void run_top_k(const Invocation& call) {
  const TensorView& data = call.inputs[0];
  const Slices slices(data.shape, call.attributes);
  const int64_t count = index_at(call.inputs[1], 0);
  const int64_t size = byte_size(data.dtype, 1);
  const uint64_t flip = call.attributes.integer("largest") != 0 ? ~uint64_t{0} : 0;
  const std::vector<uint64_t> keys = sort_keys(data);
  std::vector<std::pair<uint64_t, int64_t>> ranked(slices.size);
  for (int64_t line = 0; line < slices.outer * slices.inner; ++line) {
    const auto position = [&](int64_t index, int64_t length) {
      return (line / slices.inner * length + index) * slices.inner + line % slices.inner;
    };
    for (int64_t i = 0; i < slices.size; ++i) ranked[i] = {keys[position(i, slices.size)] ^ flip, i};
    std::partial_sort(ranked.begin(), ranked.begin() + count, ranked.end());
    for (int64_t i = 0; i < count; ++i) {
      const int64_t index = ranked[i].second;
      std::copy_n(data.bytes() + position(index, slices.size) * size, size,
                  call.outputs[0].bytes() + position(i, count) * size);
      if (call.outputs.size() > 1) call.outputs[1].elements<int64_t>()[position(i, count)] = index;
    }
  }
}

DType values_then_indices(const TypeQuery& query, size_t output) {
  return output == 0 ? query.inputs[0].dtype : DType::kInt64;
}

}  // namespace

std::vector<Operator> selection() {
  return {
      {.name = "NonZero", .infer = infer_nonzero, .reference = run_nonzero, .element_type = always_int64},
      {.name = "Compress",
       .min_inputs = 2,
       .max_inputs = 2,
       .attributes = {{"axis", kNoAxis}},
       .infer = infer_compress,
       .reference = run_compress},
      {.name = "Unique",
       .attributes = {{"axis", kNoAxis}, {"sorted", 1}},
       .infer = infer_unique,
       .reference = run_unique,
       .element_type = values_then_indices},
      {.name = "TopK",
       .min_inputs = 2,
       .max_inputs = 2,
       .attributes = {{"axis", -1}, {"largest", 1}, {"sorted", 1}},
       .infer = infer_top_k,
       .reference = run_top_k,
       .element_type = values_then_indices},
  };
}

}  // namespace burnish::ops
