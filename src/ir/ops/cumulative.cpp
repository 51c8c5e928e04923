#include "ir/ops/accumulators.h"
#include "ir/ops/families.h"

namespace burnish::ops {
namespace {

template <class Accumulator, class Wide>
void accumulate(const Invocation& call, int64_t signed_axis, bool reverse, bool exclusive) {
  const Extents& shape = call.inputs[0].shape;
  const int64_t axis = normalize_axis(signed_axis, shape.rank());
  const int64_t size = shape[axis];
  for_each_line(shape, axis, [&](int64_t start, int64_t stride) {
    const int64_t first = reverse ? start + (size - 1) * stride : start;
    const int64_t step = reverse ? -stride : stride;
    const Line<Wide> output{call.outputs[0], first, step};
    Accumulator accumulator(call.inputs[0].dtype);
    Line<Wide>{call.inputs[0], first, step}.for_each(size, [&](int64_t i, Wide x) {
      if (exclusive) output.store(i, accumulator.result(i));
      accumulator.add(x);
      if (!exclusive) output.store(i, accumulator.result(i + 1));
    });
  });
}

Types infer_running(const TypeQuery& query) {
  const TensorType& axis = query.inputs[1];
  if (axis.shape) expect_same_size(element_count(axis.dims()), 1, "the number of axes");
  return {{query.inputs[0].dtype, query.inputs[0].shape}};
}

template <template <class> class Accumulator>
Operator running(std::string_view name) {
  return {.name = name,
          .min_inputs = 2,
          .max_inputs = 2,
          .attributes = {{"exclusive", 0}, {"reverse", 0}},
          .infer = infer_running,
          .reference = [](const Invocation& call) {
            const auto run = is_floating(call.inputs[0].dtype) ? accumulate<Accumulator<double>, double>
                                                               : accumulate<Accumulator<int64_t>, int64_t>;
            run(call, call.inputs[1].integer_at(0), call.attributes.integer("reverse") != 0,
                call.attributes.integer("exclusive") != 0);
          }};
}

void run_log_cum_sum_exp(const Invocation& call) {
  accumulate<accumulators::LogOfSumOfExponentials, double>(call, call.attributes.integer("axis"), false, false);
}

}  // namespace

std::vector<Operator> cumulative() {
  return {
      running<accumulators::Sum>("CumSum"),
      running<accumulators::Product>("CumProd"),
      {.name = "LogCumSumExp",
       .attributes = {{"axis", 0}},
       .infer = same_as_floating_input,
       .reference = run_log_cum_sum_exp},
  };
}

}  // namespace burnish::ops
