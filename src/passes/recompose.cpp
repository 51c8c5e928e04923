#include "passes/recompose.h"

#include <algorithm>
#include <map>
#include <string>

#include "base/error.h"
#include "ir/builder.h"
#include "ir/caches.h"

namespace burnish {
namespace {

using Ports = std::map<std::string, ValueId>;

// Copies the graph into `b`, and gives its outputs. An input that `inputs` lacks is omitted wherever it is read.
Ports call(Builder& b, const Graph& graph, const Ports& inputs) {
  Values ids(graph.values.size(), ValueId::kNone);
  for (const ValueId input : graph.body.inputs) {
    if (inputs.contains(graph[input].name)) ids[index_of(input)] = inputs.at(graph[input].name);
  }
  const auto mapped = [&](ValueId value) {
    if (const ConstantPtr weight = graph.constant(value)) return b.constant(weight, graph[value].name);
    return value == ValueId::kNone ? value : ids[index_of(value)];
  };
  for (const Node& node : graph.body.nodes) {
    if (node.definition == nullptr || !node.blocks.empty()) fail("{} cannot be moved to another graph", node);
    Values operands = node.inputs;
    std::ranges::transform(operands, operands.begin(), mapped);
    b.set_scope(node.scope);
    const Values results = b.node(*node.definition, operands, node.attributes, {}, node.outputs.size());
    for (size_t position = 0; position < node.outputs.size(); ++position) {
      const ValueId output = node.outputs[position];
      if (output != ValueId::kNone) b.suggest_name(ids[index_of(output)] = results[position], graph[output].name);
    }
  }
  for (const auto& [name, limit] : graph.dim_limits) b.limit_dim(name, limit);
  Ports outputs;
  for (size_t position = 0; position < graph.output_names.size(); ++position) {
    outputs[graph.output_names[position]] = mapped(graph.body.outputs[position]);
  }
  return outputs;
}

// The number of real tokens before each new one, and zero at padding.
ValueId positions_in_mask(Builder& b, ValueId ids, ValueId mask, ValueId past) {
  const ValueId one = b.scalar(1, DType::kInt64);
  const ValueId all = b.op("Mul", {b.op("Sub", {b.op("CumSum", {mask, one}), one}), mask});
  if (past == ValueId::kNone) return all;
  const ValueId columns = b.op("Add", {b.positions(ids, 1), b.select(b.op("Shape", {past}), 0, kCacheAxis)});
  return b.op("Gather", {all, columns}, {{"axis", 1}});
}

}  // namespace

Graph legacy_decoder(const Graph& decoder, bool takes_past) {
  Builder b;
  Ports inputs;
  ValueId past = ValueId::kNone;
  for (const Port& input : signature_of(decoder).inputs) {
    const bool is_past = input.name.starts_with(kPastPrefix);
    if (input.name == "position_ids" || (is_past && !takes_past)) continue;
    TensorType type = input.type;
    if (input.name == "attention_mask" && !takes_past) type.shape = b.type(inputs.at("input_ids")).shape;
    const ValueId value = inputs[input.name] = b.input(input.name, type, input.range);
    if (is_past && past == ValueId::kNone) past = value;
  }
  b.set_scope("position_ids");
  inputs["position_ids"] = positions_in_mask(b, inputs.at("input_ids"), inputs.at("attention_mask"), past);
  const Ports outputs = call(b, decoder, inputs);
  for (const std::string& name : decoder.output_names) b.output(name, outputs.at(name));
  return b.finish();
}

Graph join_encoder_and_decoder(const Graph& encoder, const Graph& decoder) {
  Builder b;
  Ports inputs;
  for (const Port& input : signature_of(encoder).inputs)
    inputs[input.name] = b.input(input.name, input.type, input.range);
  const Port ids = signature_of(decoder).inputs.front();
  Ports links = {{ids.name, b.input("decoder_" + ids.name, ids.type, ids.range)}};
  if (inputs.contains("attention_mask")) links["encoder_attention_mask"] = inputs.at("attention_mask");
  const ValueId encoded = links["encoder_hidden_states"] = call(b, encoder, inputs).at("last_hidden_state");
  b.output("logits", call(b, decoder, links).at("logits"));
  b.output("encoder_last_hidden_state", encoded);
  return b.finish();
}

}  // namespace burnish
