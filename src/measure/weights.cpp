#include "measure/weights.h"

#include "base/error.h"
#include "measure/comparison.h"

namespace burnish {

int64_t weight_bytes(const Graph& graph) {
  int64_t bytes = 0;
  for (const Value& value : graph.values) {
    if (const ConstantPtr& weight = value.constant ? value.constant : value.preset) bytes += weight->size_bytes();
  }
  return bytes;
}

void check_weights_finite(const Graph& graph, FunctionRef<void(double)> on_weight) {
  const double total = weight_bytes(graph);
  int64_t done = 0;
  for (const Value& value : graph.values) {
    if (!value.constant || !is_floating(value.constant->dtype())) continue;
    value.constant->stream([&](const TensorView& piece) {
      const auto found = find_non_finite(piece);
      if (found) fail("the weight '{}' is not finite: it holds {}", value.name, *found);
    });
    on_weight((done += value.constant->size_bytes()) / total);
  }
}

}  // namespace burnish
