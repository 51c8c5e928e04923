// Operators that compare the elements along one axis.
#include <cmath>
#include <limits>

#include "ir/ops/families.h"
#include "ir/ops/map.h"

namespace burnish::ops {
namespace {

Types infer_softmax(const TypeQuery& query) {
  if (query.inputs[0].shape) normalize_axis(query.attributes.integer("axis"), query.inputs[0].rank());
  return same_as_floating_input(query);
}

template <bool kLogarithm>
void run_softmax(const Invocation& call) {
  const Extents& shape = call.inputs[0].shape;
  const int64_t axis = normalize_axis(call.attributes.integer("axis"), shape.rank());
  for_each_line(shape, axis, [&](int64_t start, int64_t stride) {
    const Line<double> input{call.inputs[0], start, stride};
    const Line<double> output{call.outputs[0], start, stride};
    double largest = -std::numeric_limits<double>::infinity();
    input.for_each(shape[axis], [&](int64_t, double x) { largest = std::max(largest, x); });
    // The largest term is 1. It is kept out of the sum, which would lose the digits of small ones.
    double others = 0;
    bool skipped = false;
    input.for_each(shape[axis], [&](int64_t, double x) {
      if (x - largest != 0 || std::exchange(skipped, true)) others += std::exp(x - largest);
    });
    const double sum = 1 + others;
    const double log_sum = std::log1p(others);
    input.for_each(shape[axis], [&](int64_t i, double x) {
      output.store(i, kLogarithm ? x - largest - log_sum : std::exp(x - largest) / sum);
    });
  });
}

// NaN beats every number, as in NumPy.
template <class Wide>
int64_t find_extreme(const Line<Wide>& line, int64_t count, bool largest, bool last) {
  const auto beats = [&](Wide a, Wide b) { return !std::isnan(b) && (std::isnan(a) || (largest ? a > b : a < b)); };
  Wide best = 0;
  int64_t place = 0;
  line.for_each(count, [&](int64_t i, Wide x) {
    if (i == 0 || (last ? !beats(best, x) : beats(x, best))) {
      best = x;
      place = i;
    }
  });
  return place;
}

void run_hardmax(const Invocation& call) {
  const Extents& shape = call.inputs[0].shape;
  const int64_t axis = normalize_axis(call.attributes.integer("axis"), shape.rank());
  for_each_line(shape, axis, [&](int64_t start, int64_t stride) {
    const int64_t place = find_extreme(Line<double>{call.inputs[0], start, stride}, shape[axis], true, false);
    for (int64_t i = 0; i < shape[axis]; ++i) Line<double>{call.outputs[0], start, stride}.store(i, i == place ? 1 : 0);
  });
}

Types infer_position(const TypeQuery& query) {
  Shape shape = query.inputs[0].dims();
  const int64_t axis = normalize_axis(query.attributes.integer("axis"), std::ssize(shape));
  const bool empty_axis = shape[axis] == 0;
  shape[axis] = 1;
  if (query.attributes.integer("keepdims") == 0) shape.erase(shape.begin() + axis);
  if (empty_axis && element_count(shape) != 0) fail("axis {} has no elements to choose from", axis);
  return {{DType::kInt64, shape}};
}

template <bool kLargest>
void run_position(const Invocation& call) {
  const TensorView& data = call.inputs[0];
  const int64_t axis = normalize_axis(call.attributes.integer("axis"), data.shape.rank());
  const bool last = call.attributes.integer("select_last_index") != 0;
  int64_t* next = call.outputs[0].elements<int64_t>().data();
  with_wide_type(data.dtype, [&]<class Wide>(Wide) {
    for_each_line(data.shape, axis, [&](int64_t start, int64_t stride) {
      *next++ = find_extreme(Line<Wide>{data, start, stride}, data.shape[axis], kLargest, last);
    });
  });
}

Operator position(std::string_view name, void (*reference)(const Invocation&)) {
  return {.name = name,
          .attributes = {{"axis", 0}, {"keepdims", 1}, {"select_last_index", 0}},
          .infer = infer_position,
          .reference = reference,
          .element_type = [](const TypeQuery&, size_t) { return DType::kInt64; }};
}

}  // namespace

std::vector<Operator> softmax() {
  return {
      {.name = "Softmax", .attributes = {{"axis", -1}}, .infer = infer_softmax, .reference = run_softmax<false>},
      {.name = "LogSoftmax", .attributes = {{"axis", -1}}, .infer = infer_softmax, .reference = run_softmax<true>},
      {.name = "Hardmax", .attributes = {{"axis", -1}}, .infer = infer_softmax, .reference = run_hardmax},
      position("ArgMax", run_position<true>),
      position("ArgMin", run_position<false>),
  };
}

}  // namespace burnish::ops
