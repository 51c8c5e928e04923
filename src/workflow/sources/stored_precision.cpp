#include "workflow/sources/stored_precision.h"

#include <algorithm>
#include <map>

#include "base/format.h"

namespace burnish {

std::string precision_name(DType weights) {
  if (weights == DType::kBFloat16) return "bf16";
  return text("{}{}", is_floating(weights) ? "fp" : "int", bit_width(weights));
}

std::string precision_of(const Graph& graph) {
  std::map<std::string, int64_t> counts = {{"fp32", 0}};
  for_each_node(graph.body, [&](const Node& node) {
    const auto* bits = std::get_if<int64_t>(node.attributes.find("bits"));
    // A table may be the largest weight, and says nothing of how the model multiplies.
    for (const ValueId input : node.op.starts_with("Gather") ? Values() : node.inputs) {
      const ConstantPtr weight = graph.constant(input);
      if (!weight || weight->shape().rank() < 2 || !is_real(weight->dtype()) || weight->dtype() == DType::kBool)
        continue;
      const bool floats = is_floating(weight->dtype());
      const int64_t width = bits != nullptr && !floats ? std::max<int64_t>(*bits, 1) : bit_width(weight->dtype());
      if (width > 16 && weight->dtype() != DType::kFloat32) continue;
      // Weights of 5 and 6 bits come of asking for 4.
      const int64_t named = width == 5 || width == 6 ? 4 : width;
      counts[floats ? precision_name(weight->dtype()) : text("int{}", named)] += 8 * weight->size_bytes() / width;
    }
  });
  const auto most = std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; });
  return most->second > counts["fp32"] ? most->first : "fp32";
}

}  // namespace burnish
