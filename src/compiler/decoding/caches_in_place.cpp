#include "compiler/decoding/caches_in_place.h"

#include <algorithm>
#include <map>

#include "compiler/decoding/attention.h"
#include "ir/caches.h"
#include "ir/ops/decoder_attention.h"

namespace burnish {
namespace {

using enum ops::decoder_attention::Input;

// The node that alone turns `past` into `present`, or null.
const Node* extender_of(const Graph& graph, const Usage& usage, ValueId past, ValueId present) {
  const Node* node = usage.producer(present);
  if (node == nullptr || !has_cached_attention_kernel(graph, *node) || usage.use_count(present) != 1) return nullptr;
  const bool is_key = present == node->outputs[1];
  if (present == node->output() || node->input(is_key ? kPastKey : kPastValue) != past) return nullptr;
  const int64_t measured =
      std::ranges::count_if(usage.readers(past), [](const Node* reader) { return reader->is("Shape"); });
  return usage.use_count(past) == measured + 1 ? node : nullptr;
}

// Finds the input whose first axis counts the rows, and another the new positions, of every attention.
bool find_counting_axis(const Graph& graph, const std::map<const Node*, int>& attentions, CacheInputs& found) {
  for (size_t position = 0; position < graph.body.inputs.size(); ++position) {
    const Value& input = graph[graph.body.inputs[position]];
    if (input.preset || std::ranges::count(found.positions, position) > 0) continue;
    for (int axis = 1; input.type.shape && axis < input.type.rank(); ++axis) {
      const auto counts = [&](const auto& entry) {
        const auto agrees = [&](size_t operand) {
          const TensorType& type = graph.type(entry.first->inputs[operand]);
          return type.dim(0) == input.type.dim(0) && type.dim(1) == input.type.dim(axis);
        };
        return agrees(kQuery) && agrees(kKey);
      };
      if (!std::ranges::all_of(attentions, counts)) continue;
      found.counting_input = position;
      found.counting_axis = axis;
      return true;
    }
  }
  return false;
}

}  // namespace

std::optional<DecodingGraph> keep_caches_in_place(const Graph& graph) {
  const Signature signature = signature_of(graph);
  const Usage usage(graph);
  CacheInputs inputs;
  std::map<const Node*, int> attentions;  // With how many of its pasts are caches.
  for (const CachePair& pair : cache_pairs(signature)) {
    const size_t position = std::ranges::find(signature.inputs, pair.past, &Port::name) - signature.inputs.begin();
    const size_t output = signature.output_index(pair.present);
    const ValueId present = graph.body.outputs[output];
    const Node* attention = extender_of(graph, usage, graph.body.inputs[position], present);
    if (attention == nullptr || output == 0) return std::nullopt;
    ++attentions[attention];
    const bool half = ops::decoder_attention::has_half_cache(attention->attributes);
    inputs.positions.push_back(position);
    inputs.caches.push_back(
        {graph.type(present).fixed(1), graph.type(present).fixed(3), half ? DType::kFloat16 : DType::kFloat32});
  }
  const auto has_both = [](const auto& entry) { return entry.second == 2; };
  if (attentions.empty() || !std::ranges::all_of(attentions, has_both)) return std::nullopt;
  const TensorType& result = graph.type(graph.body.outputs.front());
  if (!result.shape || result.rank() < 2 || !find_counting_axis(graph, attentions, inputs)) return std::nullopt;

  Rewriter b(graph);
  const ValueId room = b.input("#room", {DType::kInt64, Shape{}});
  b.apply(graph.body, [&](Rewriter&, const Node& node) {
    if (!attentions.contains(&node)) return false;
    b.replace(node.output(), build_cached_attention(b, node, room).front());
    return true;
  });
  b.output(graph.output_names.front(),
           b.op("Gather", {b.mapped(graph.body.outputs.front()), b.integers({-1})}, {{"axis", 1}}));
  return DecodingGraph{b.finish(), std::move(inputs)};
}

}  // namespace burnish
