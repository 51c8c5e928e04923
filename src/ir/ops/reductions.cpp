#include <cmath>
#include <limits>

#include "ir/ops/families.h"
#include "ir/ops/support.h"

namespace burnish::ops {
namespace {

using AxisSet = std::array<bool, kMaxRank>;

// No axes means all of them.
AxisSet reduced_axes(std::span<const int64_t> axes, int64_t rank) {
  AxisSet reduced{};
  reduced.fill(axes.empty());
  for (const int64_t axis : axes) reduced.at(normalize_axis(axis, rank)) = true;
  return reduced;
}

Types infer_reduction(const TypeQuery& query) {
  const TensorType& data = query.inputs[0];
  const AxisSet reduced = reduced_axes(query.inputs[1].present() ? query.inputs[1].numbers() : Integers(), data.rank());
  Shape shape;
  for (int64_t axis = 0; axis < data.rank(); ++axis) {
    if (!reduced.at(axis)) {
      shape.push_back(data.dim(axis));
    } else if (query.attributes.integer("keepdims") != 0) {
      shape.emplace_back(1);
    }
  }
  return {{data.dtype, shape}};
}

template <class Wide>
struct Sum {
  Wide total = 0;
  void add(Wide x) { total += x; }
  Wide result(int64_t /*count*/) const { return total; }
};

template <class Wide>
struct Mean : Sum<Wide> {
  Wide result(int64_t count) const { return this->total / static_cast<Wide>(std::max<int64_t>(count, 1)); }
};

template <class Wide>
struct Length {
  double squares = 0;
  void add(Wide x) { squares += static_cast<double>(x) * static_cast<double>(x); }
  Wide result(int64_t /*count*/) const { return static_cast<Wide>(std::sqrt(squares)); }
};

template <class Wide>
struct Largest {
  using Limits = std::numeric_limits<Wide>;
  Wide largest = Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
  void add(Wide x) { largest = std::isnan(x) ? x : std::max(largest, x); }
  Wide result(int64_t /*count*/) const { return largest; }
};

template <template <class> class Accumulator, class Wide>
void reduce(const Invocation& call) {
  const TensorView& data = call.inputs[0];
  Extents axes;
  for (int64_t i = 0; call.inputs[1].present() && i < call.inputs[1].count(); ++i) {
    axes.push_back(call.inputs[1].integer_at(i));
  }
  const AxisSet reduced = reduced_axes(axes, data.shape.rank());
  const Extents strides = strides_of(data.shape);
  Extents kept_shape;
  Extents kept_strides;
  Extents inner_shape;
  Extents inner_strides;
  for (int axis = 0; axis < data.shape.rank(); ++axis) {
    (reduced[axis] ? inner_shape : kept_shape).push_back(data.shape[axis]);
    (reduced[axis] ? inner_strides : kept_strides).push_back(strides[axis]);
  }
  if (inner_shape.rank() == 0) inner_shape = inner_strides = {1};
  const int last = inner_shape.rank() - 1;
  for (int64_t i = 0; i < kept_shape.count(); ++i) {
    Accumulator<Wide> accumulator;
    for (int64_t line = 0; line < inner_shape.count(0, last); ++line) {
      const int64_t start =
          offset_at(i, kept_shape, kept_shape.rank(), kept_strides) + offset_at(line, inner_shape, last, inner_strides);
      Line<Wide>{data, start, inner_strides[last]}.for_each(inner_shape[last],
                                                            [&](int64_t, Wide x) { accumulator.add(x); });
    }
    Line<Wide>{call.outputs[0], 0, 1}.store(i, accumulator.result(inner_shape.count()));
  }
}

template <template <class> class Accumulator>
Operator reduction(std::string_view name) {
  return {.name = name,
          .max_inputs = 2,
          .attributes = {{"keepdims", 1}},
          .infer = infer_reduction,
          .reference = [](const Invocation& call) {
            is_floating(call.inputs[0].dtype) ? reduce<Accumulator, double>(call) : reduce<Accumulator, int64_t>(call);
          }};
}

Types infer_cumulative_sum(const TypeQuery& query) {
  expect_same_size(element_count(query.inputs[1].dims()), 1, "the number of axes");
  return {{query.inputs[0].dtype, query.inputs[0].shape}};
}

template <class Wide>
void cumulative_sum(const Invocation& call) {
  const Extents& shape = call.inputs[0].shape;
  const int64_t axis = normalize_axis(call.inputs[1].integer_at(0), shape.rank());
  const int64_t size = shape[axis];
  const bool reverse = call.attributes.integer("reverse") != 0;
  for_each_line(shape, axis, [&](int64_t start, int64_t stride) {
    const int64_t first = reverse ? start + (size - 1) * stride : start;
    const int64_t step = reverse ? -stride : stride;
    Wide sum = 0;
    Line<Wide>{call.inputs[0], first, step}.for_each(
        size, [&](int64_t i, Wide x) { Line<Wide>{call.outputs[0], first, step}.store(i, sum += x); });
  });
}

void run_cumulative_sum(const Invocation& call) {
  is_floating(call.inputs[0].dtype) ? cumulative_sum<double>(call) : cumulative_sum<int64_t>(call);
}

}  // namespace

std::vector<Operator> reductions() {
  return {
      reduction<Sum>("ReduceSum"),
      reduction<Mean>("ReduceMean"),
      reduction<Largest>("ReduceMax"),
      reduction<Length>("ReduceL2"),
      {.name = "CumSum",
       .min_inputs = 2,
       .max_inputs = 2,
       .attributes = {{"reverse", 0}},
       .infer = infer_cumulative_sum,
       .reference = run_cumulative_sum},
  };
}

}  // namespace burnish::ops
