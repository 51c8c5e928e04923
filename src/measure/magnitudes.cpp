#include "measure/magnitudes.h"

#include <algorithm>
#include <limits>

namespace burnish {
namespace {

// The largest and the least magnitude, where one that is not finite counts as -1.
ValueId extremes_of(Builder& b, ValueId value) {
  const auto number = [&](double x) { return b.scalar(x, DType::kFloat32); };
  const ValueId size = b.op("Abs", {b.cast(value, DType::kFloat32)});
  const ValueId finite = b.op("Less", {size, number(std::numeric_limits<double>::infinity())});
  const ValueId row = b.op("Reshape", {b.op("Where", {finite, size, number(-1)}), b.integers({-1})});
  return b.op("Concat", {b.op("ReduceMax", {row}), b.op("ReduceMin", {row})}, {{"axis", 0}});
}

std::vector<NamedTensor> in_types_of(const Graph& graph, std::vector<NamedTensor> batch) {
  for (const ValueId input : graph.body.inputs) {
    const auto given = std::ranges::find(batch, graph[input].name, &NamedTensor::name);
    const DType dtype = graph.type(input).dtype;
    if (given != batch.end() && given->tensor.dtype != dtype) given->tensor = Tensor::cast_of(given->tensor, dtype);
  }
  return batch;
}

}  // namespace

Magnitudes measure_magnitudes(const Graph& graph, const BatchStream& batches, TapOptions options) {
  Values values = graph.body.inputs;
  for (const Node& node : graph.body.nodes) values.insert(values.end(), node.outputs.begin(), node.outputs.end());
  std::erase_if(values, [&](ValueId value) {
    const DType dtype = graph.type(value).dtype;
    return dtype != DType::kFloat32 && dtype != DType::kFloat16 && dtype != DType::kBFloat16;
  });
  const BatchStream typed{batches.count, [&](size_t index) { return in_types_of(graph, batches.batch(index)); }};
  Magnitudes result{std::vector<float>(graph.values.size()), std::vector<bool>(graph.values.size())};
  options.summary = extremes_of;
  tap_values(graph, values, typed, options, [&](size_t tap, const TensorView& extremes) {
    const size_t index = index_of(values[tap]);
    result.largest[index] = std::max(result.largest[index], extremes.elements<float>()[0]);
    if (extremes.elements<float>()[1] < 0) result.not_finite[index] = true;
  });
  return result;
}

}  // namespace burnish
