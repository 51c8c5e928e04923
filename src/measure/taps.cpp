#include "measure/taps.h"

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "base/interrupt.h"
#include "ir/rewriter.h"
#include "runners/engine_runner.h"

namespace burnish {
namespace {

Graph with_taps_as_outputs(const Graph& graph, std::span<const ValueId> values, const TapOptions& options) {
  Rewriter rewriter(graph);
  // What the file declared of its outputs is not true of these.
  if (graph.origin) {
    auto origin = std::make_shared<Origin>(*graph.origin);
    origin->output_shapes.clear();
    rewriter.set_origin(std::move(origin));
  }
  std::unordered_map<ValueId, ValueId> taps;
  for (const ValueId value : values) taps[value] = ValueId::kNone;
  const auto tap = [&](ValueId value) {
    ValueId& made = taps[value];
    const ValueId whole = rewriter.mapped(value);
    if (made == ValueId::kNone) made = options.summary ? options.summary(rewriter, whole) : whole;
    return made;
  };
  // A summary follows its value at once, or all values would be held until the end.
  for (const Node& node : graph.body.nodes) {
    rewriter.copy(node, [](Rewriter&, const Node&) { return false; });
    for (const ValueId output : node.outputs) {
      if (taps.contains(output)) tap(output);
    }
  }
  for (size_t index = 0; index < values.size(); ++index) rewriter.output(text("#tap{}", index), tap(values[index]));
  return rewriter.finish();
}

// In place.
TensorView without_padding(const TensorView& value, const TensorView* mask) {
  const int rank = value.shape.rank();
  if (mask == nullptr || rank < 3 || mask->shape != Extents{value.shape[0], value.shape[1]} || value.count() == 0) {
    return value;
  }
  const int64_t row_bytes = value.size_bytes() / mask->count();
  Extents shape(std::span(value.shape.begin() + 1, value.shape.end()));
  shape[0] = 0;
  for (int64_t row = 0; row < mask->count(); ++row) {
    if (mask->real_at(row) == 0) continue;
    if (shape[0] != row) std::copy_n(value.bytes() + row * row_bytes, row_bytes, value.bytes() + shape[0] * row_bytes);
    ++shape[0];
  }
  return {value.dtype, shape, value.data};
}

}  // namespace

void tap_values(const Graph& graph, std::span<const ValueId> values, const BatchStream& batches,
                const TapOptions& options, FunctionRef<void(size_t, const TensorView&)> visit) {
  if (values.empty() || batches.count == 0) return;
  const auto runner = open_engine(Model{.parts = {{.graph = with_taps_as_outputs(graph, values, options)}}},
                                  {.threads = options.threads});
  size_t refused = 0;
  for (size_t index = 0; index < batches.count; ++index) {
    check_interrupt();
    const std::vector<NamedTensor> inputs = batches.batch(index);
    std::vector<Tensor> taps;
    try {
      taps = runner->run(inputs);
    } catch (const Error&) {
      // A model may take only some sizes of batch.
      if (++refused == batches.count) throw;
    }
    const TensorView* mask = options.summary ? nullptr : find_tensor(inputs, batches.mask);
    for (size_t tap = 0; tap < taps.size(); ++tap) visit(tap, without_padding(taps[tap], mask));
    if (options.on_progress) options.on_progress((index + 1.0) / batches.count);
  }
}

}  // namespace burnish
