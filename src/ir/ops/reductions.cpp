#include "ir/ops/accumulators.h"
#include "ir/ops/families.h"

namespace burnish::ops {
namespace {

using AxisSet = std::array<bool, kMaxRank>;

// No axes means all of them, unless the attribute says none.
AxisSet reduced_axes(const Attributes& attributes, int64_t rank, int64_t count, FunctionRef<int64_t(int64_t)> axis_at) {
  AxisSet reduced{};
  reduced.fill(count == 0 && attributes.integer("noop_with_empty_axes") == 0);
  for (int64_t i = 0; i < count; ++i) reduced.at(normalize_axis(axis_at(i), rank)) = true;
  return reduced;
}

// Absent when they are not known until the model runs.
std::optional<AxisSet> known_axes(const TypeQuery& query) {
  const TensorType& axes = query.inputs[1];
  const auto select = [&](int64_t count, FunctionRef<int64_t(int64_t)> axis_at) {
    return reduced_axes(query.attributes, query.inputs[0].rank(), count, axis_at);
  };
  if (is_floating(axes.dtype)) fail("expected integer axes, got {}", axes);
  if (const TensorView* list = query.tensor(1))
    return select(list->count(), [&](int64_t i) { return list->integer_at(i); });
  if (!axes.present() || (axes.shape && element_count(axes.dims()) == 0)) return select(0, [](int64_t i) { return i; });
  const auto is_number = [](const Dim& axis) { return axis.value().has_value(); };
  if (!axes.contents || !std::ranges::all_of(*axes.contents, is_number)) return std::nullopt;
  return select(std::ssize(*axes.contents), [&](int64_t i) { return (*axes.contents)[i].offset(); });
}

Types infer_reduction(const TypeQuery& query) {
  const TensorType& data = query.inputs[0];
  const bool keep = query.attributes.integer("keepdims") != 0;
  if (!data.shape) return {{data.dtype}};
  const std::optional<AxisSet> reduced = known_axes(query);
  if (!reduced && !keep) return {{data.dtype}};
  Shape shape;
  for (int64_t axis = 0; axis < data.rank(); ++axis) {
    if (!reduced) {
      shape.push_back(data.dim(axis) == 1 ? Dim(1) : Dim::unknown());
    } else if (!reduced->at(axis)) {
      shape.push_back(data.dim(axis));
    } else if (keep) {
      shape.emplace_back(1);
    }
  }
  return {{data.dtype, shape}};
}

// The sum or the product of a shape is followed.
template <bool kProduct>
Types infer_total(const TypeQuery& query) {
  const TensorType& data = query.inputs[0];
  Types outputs = infer_reduction(query);
  if (!data.contents || data.dtype == DType::kBool || !outputs[0].shape || element_count(*outputs[0].shape) != 1) {
    return outputs;
  }
  return with_contents(query, outputs[0], [&](std::span<const Dim>) {
    Dim total = kProduct ? 1 : 0;
    for (const Dim& element : *data.contents) total = kProduct ? total * element : total + element;
    return total;
  });
}

// Some of a tensor's axes, with neighbours merged.
struct Axes {
  Extents shape;
  Extents strides;

  Axes(const Extents& all, const AxisSet& reduced, bool wanted) {
    const Extents all_strides = strides_of(all);
    for (int axis = 0; axis < all.rank(); ++axis) {
      if (reduced[axis] != wanted) continue;
      if (axis == 0 || reduced[axis - 1] != wanted) {
        shape.push_back(1);
        strides.push_back(0);
      }
      shape[shape.rank() - 1] *= all[axis];
      strides[shape.rank() - 1] = all_strides[axis];
    }
    if (shape.rank() == 0) shape = strides = {1};
  }
};

template <class Accumulator, class Wide>
void reduce(const Invocation& call) {
  const TensorView& data = call.inputs[0];
  const Line<Wide> output{call.outputs[0], 0, 1};
  const Accumulator empty(data.dtype);
  const int64_t results = call.outputs[0].count();
  if (data.count() == 0) {
    for (int64_t i = 0; i < results; ++i) output.store(i, empty.result(0));
    return;
  }
  const TensorView& axes = call.inputs[1];
  const AxisSet reduced = reduced_axes(call.attributes, data.shape.rank(), axes.present() ? axes.count() : 0,
                                       [&](int64_t i) { return axes.integer_at(i); });
  const Axes kept(data.shape, reduced, false);
  const Axes inner(data.shape, reduced, true);
  const int last = inner.shape.rank() - 1;
  const int64_t lines = inner.shape.count(0, last);
  for (int64_t i = 0; i < results; ++i) {
    Accumulator accumulator = empty;
    const int64_t first = offset_at(i, kept.shape, kept.shape.rank(), kept.strides);
    for (int64_t line = 0; line < lines; ++line) {
      const Line<Wide> elements{data, first + offset_at(line, inner.shape, last, inner.strides), inner.strides[last]};
      elements.for_each(inner.shape[last], [&](int64_t, Wide x) { accumulator.add(x); });
    }
    output.store(i, accumulator.result(lines * inner.shape[last]));
  }
}

template <template <class> class Accumulator>
void reduce_exactly(const Invocation& call) {
  with_wide_type(call.inputs[0].dtype, [&]<class Wide>(Wide) { reduce<Accumulator<Wide>, Wide>(call); });
}

Operator reduction(std::string_view name, void (*reference)(const Invocation&),
                   Types (*infer)(const TypeQuery&) = infer_reduction) {
  return {.name = name,
          .max_inputs = 2,
          .attributes = {{"keepdims", 1}, {"noop_with_empty_axes", 0}},
          .infer = infer,
          .reference = reference};
}

}  // namespace

std::vector<Operator> reductions() {
  return {
      reduction("ReduceSum", reduce_exactly<accumulators::Sum>, infer_total<false>),
      reduction("ReduceProd", reduce_exactly<accumulators::Product>, infer_total<true>),
      reduction("ReduceMean", reduce_exactly<accumulators::Mean>),
      reduction("ReduceMax", reduce_exactly<accumulators::Largest>),
      reduction("ReduceMin", reduce_exactly<accumulators::Smallest>),
      reduction("ReduceL1", reduce_exactly<accumulators::SumOfMagnitudes>),
      reduction("ReduceSumSquare", reduce_exactly<accumulators::SumOfSquares>),
      reduction("ReduceL2", reduce<accumulators::Length, double>),
      reduction("ReduceLogSum", reduce<accumulators::LogOfSum, double>),
      reduction("ReduceLogSumExp", reduce<accumulators::LogOfSumOfExponentials, double>),
  };
}

}  // namespace burnish::ops
