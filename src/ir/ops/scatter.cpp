// Operators that copy a tensor, and write updates where indices say.
#include <cmath>

#include "ir/ops/families.h"
#include "ir/ops/indices.h"

namespace burnish::ops {
namespace {

enum class Reduction : uint8_t { kNone, kAdd, kMul, kMax, kMin, kMean };

Reduction reduction_of(const Attributes& attributes) {
  return static_cast<Reduction>(choice_of(attributes, "reduction", {"none", "add", "mul", "max", "min", "mean"}));
}

/// Takes `count` updates that follow the last ones, for the elements from `target` on.
using Update = FunctionRef<void(int64_t target, int64_t count)>;
using Updates = FunctionRef<void(Update)>;

// Holds every int64 and uint64, and the sum of any number of them.
using WideInteger = __int128;

double product(double a, double b) { return a * b; }
WideInteger product(WideInteger a, WideInteger b) { return static_cast<uint64_t>(a) * static_cast<uint64_t>(b); }
double mean(double sum, int64_t count) { return sum / static_cast<double>(count); }
WideInteger mean(WideInteger sum, int64_t count) { return sum / count - (sum % count < 0 ? 1 : 0); }

// A NaN, the one value that differs from itself, wins a comparison.
template <class Wide>
Wide reduced(Reduction reduction, Wide a, Wide b) {
  if (reduction == Reduction::kMul) return product(a, b);
  if (reduction == Reduction::kMax) return b > a || std::isnan(static_cast<double>(b)) ? b : a;
  if (reduction == Reduction::kMin) return b < a || std::isnan(static_cast<double>(b)) ? b : a;
  return a + b;
}

template <class Stored, class Wide>
void scatter_reducing(const Invocation& call, Reduction reduction, Updates updates) {
  const Tensor data = Tensor::cast_of(call.inputs[0], dtype_of<Stored>());
  const Tensor values = Tensor::cast_of(call.inputs[2], dtype_of<Stored>());
  const std::span<Stored> stored = data.elements<Stored>();
  std::vector<Wide> results(stored.begin(), stored.end());
  std::vector<int64_t> counts(results.size(), 1);
  const Stored* next = values.elements<Stored>().data();
  updates([&](int64_t target, int64_t count) {
    for (int64_t at = target; at < target + count; ++at) {
      results[at] = reduced<Wide>(reduction, results[at], *next++);
      ++counts[at];
    }
  });
  for (size_t at = 0; at < results.size(); ++at) {
    stored[at] = static_cast<Stored>(reduction == Reduction::kMean ? mean(results[at], counts[at]) : results[at]);
  }
  convert(data.dtype, data.data, 1, call.outputs[0].dtype, call.outputs[0].data, data.count());
}

void scatter_replacing(const TensorView& data, const TensorView& values, const TensorView& output, Updates updates) {
  std::copy_n(data.bytes(), data.size_bytes(), output.bytes());
  const int64_t size = byte_size(data.dtype, 1);
  const std::byte* next = values.bytes();
  updates([&](int64_t target, int64_t count) {
    std::copy_n(next, count * size, output.bytes() + target * size);
    next += count * size;
  });
}

void scatter(const Invocation& call, Updates updates) {
  const Reduction reduction = reduction_of(call.attributes);
  const DType dtype = call.inputs[0].dtype;
  if (reduction == Reduction::kNone) return scatter_replacing(call.inputs[0], call.inputs[2], call.outputs[0], updates);
  if (is_floating(dtype)) return scatter_reducing<double, double>(call, reduction, updates);
  if (dtype == DType::kUint64) return scatter_reducing<uint64_t, WideInteger>(call, reduction, updates);
  scatter_reducing<int64_t, WideInteger>(call, reduction, updates);
}

void expect_shape(const TensorType& updates, const Shape& shape) {
  if (!updates.shape) return;
  expect_rank(updates, std::ssize(shape));
  for (int64_t axis = 0; axis < updates.rank(); ++axis) {
    expect_same_size(updates.dim(axis), shape[axis], "the shape of the updates");
  }
}

Types scattered(const TypeQuery& query) {
  const TensorType& data = query.inputs[0];
  expect_same_dtype(data, query.inputs[2]);
  if (reduction_of(query.attributes) == Reduction::kMean && data.dtype == DType::kBool) fail("booleans have no mean");
  return {{data.dtype, data.shape}};
}

Types infer_scatter_elements(const TypeQuery& query) {
  const TensorType& indices = query.inputs[1];
  expect_element_indices(query.inputs[0], indices, query.attributes.integer("axis"));
  if (indices.shape) expect_shape(query.inputs[2], *indices.shape);
  return scattered(query);
}

void run_scatter_elements(const Invocation& call) {
  const Extents& shape = call.inputs[0].shape;
  const int64_t axis = normalize_axis(call.attributes.integer("axis"), shape.rank());
  scatter(call, [&](Update update) {
    for_each_place(call.inputs[1].shape, [&](int64_t position, Extents place) {
      place[axis] = checked_index(index_at(call.inputs[1], position), shape[axis]);
      update(position_of(place, shape), 1);
    });
  });
}

Types infer_scatter_nd(const TypeQuery& query) {
  const TensorType& data = query.inputs[0];
  const TensorType& indices = query.inputs[1];
  expect_indices(indices);
  if (data.shape && indices.shape && indices.dim(-1).value()) {
    if (indices.fixed(-1) > data.rank()) fail("{} cannot index {}", indices, data);
    Shape shape(indices.dims().begin(), indices.dims().end() - 1);
    shape.insert(shape.end(), data.dims().begin() + indices.fixed(-1), data.dims().end());
    expect_shape(query.inputs[2], shape);
  }
  return scattered(query);
}

void run_scatter_nd(const Invocation& call) {
  const Extents& shape = call.inputs[0].shape;
  const TensorView& indices = call.inputs[1];
  const int64_t slice = shape.count(indices.shape.back(), shape.rank());
  const int64_t tuples = indices.shape.count(0, indices.shape.rank() - 1);
  scatter(call, [&](Update update) {
    for (int64_t i = 0; i < tuples; ++i) update(slice_named_by(indices, i, shape, 0) * slice, slice);
  });
}

bool is_circular(const Attributes& attributes) { return choice_of(attributes, "mode", {"linear", "circular"}) == 1; }

// The inputs are a cache, the rows to write along `axis`, and where each batch entry's rows start.
Types infer_tensor_scatter(const TypeQuery& query) {
  const TensorType& cache = query.inputs[0];
  const TensorType& update = query.inputs[1];
  is_circular(query.attributes);
  expect_same_dtype(cache, update);
  const int64_t axis = normalize_axis(query.attributes.integer("axis"), cache.rank());
  if (axis == 0) fail("the batch axis cannot be the sequence axis");
  if (update.shape) {
    Shape shape = cache.dims();
    shape[axis] = update.dim(axis);
    expect_shape(update, shape);
    if ((shape[axis] - cache.dim(axis)).value().value_or(0) > 0) fail("{} does not fit in {}", update, cache);
  }
  if (const TensorType& starts = query.inputs[2]; starts.present()) {
    expect_indices(starts);
    if (starts.shape) expect_same_size(element_count(*starts.shape), cache.dim(0), "the batch size");
  }
  return {{cache.dtype, cache.shape}};
}

void run_tensor_scatter(const Invocation& call) {
  const Extents& shape = call.inputs[0].shape;
  const int64_t axis = normalize_axis(call.attributes.integer("axis"), shape.rank());
  const int64_t room = shape[axis];
  const int64_t length = call.inputs[1].shape[axis];
  const int64_t row = shape.count(axis + 1, shape.rank());
  const bool circular = is_circular(call.attributes);
  scatter_replacing(call.inputs[0], call.inputs[1], call.outputs[0], [&](Update update) {
    for (int64_t outer = 0; outer < shape.count(0, axis); ++outer) {
      const int64_t start = call.inputs[2].present() ? index_at(call.inputs[2], outer / shape.count(1, axis)) : 0;
      if (start < 0 || (!circular && start > room - length)) {
        fail("{} rows from the index {} do not fit in a cache of {}", length, start, room);
      }
      for (int64_t i = 0; i < length; ++i) update((outer * room + (start % room + i) % room) * row, row);
    }
  });
}

}  // namespace

std::vector<Operator> scatter() {
  return {
      {.name = "ScatterElements",
       .min_inputs = 3,
       .max_inputs = 3,
       .attributes = {{"axis", 0}, {"reduction", "none"}},
       .infer = infer_scatter_elements,
       .reference = run_scatter_elements},
      {.name = "ScatterND",
       .min_inputs = 3,
       .max_inputs = 3,
       .attributes = {{"reduction", "none"}},
       .infer = infer_scatter_nd,
       .reference = run_scatter_nd},
      {.name = "TensorScatter",
       .min_inputs = 2,
       .max_inputs = 3,
       .attributes = {{"axis", -2}, {"mode", "linear"}},
       .infer = infer_tensor_scatter,
       .reference = run_tensor_scatter},
  };
}

}  // namespace burnish::ops
