#include "compiler/decoding/attention.h"

#include "compiler/engine_ops.h"
#include "ir/ops/attention_forms.h"
#include "runtime/cpu/decoding/cached_attention.h"

namespace burnish {
namespace {

using enum ops::decoder_attention::Input;

ops::HeadSizes head_sizes_of(const Graph& graph, const Node& node) {
  const auto type = [&](size_t input) -> const TensorType& { return graph.type(node.inputs[input]); };
  return ops::head_sizes(node.attributes, type(kQuery), type(kKey), type(kValue));
}

}  // namespace

bool has_cached_attention_kernel(const Graph& graph, const Node& node) {
  if (!node.is("DecoderAttention")) return false;
  // Without a shape, the operator's rule has not accepted the inputs.
  const TensorType& result = graph.type(node.output());
  if (result.dtype != DType::kFloat32 || !result.shape) return false;
  const ops::HeadSizes sizes = head_sizes_of(graph, node);
  return sizes.key_size > 0 && sizes.value_size > 0;
}

Values build_cached_attention(Rewriter& b, const Node& node, ValueId room) {
  Values inputs = b.mapped(node.inputs);
  inputs.resize(cpu::kCacheRoom, ValueId::kNone);
  if (ValueId& mask = inputs[kKeyMask]; mask != ValueId::kNone) {
    mask = ops::bias_unless(b, b.cast(mask, DType::kBool), ops::kMinusInfinity, DType::kFloat32);
  }
  inputs.push_back(room);
  return b.node(engine_ops::cached_attention(), inputs, node.attributes);
}

Graph lower_decoder_attention(Graph graph) {
  bool found = false;
  for_each_node(graph.body, [&](const Node& node) { found = found || node.is("DecoderAttention"); });
  if (!found) return graph;
  return rewrite(graph, [](Rewriter& b, const Node& node) {
    if (!has_cached_attention_kernel(b.source(), node)) return false;
    b.replace(node, build_cached_attention(b, node, ValueId::kNone));
    return true;
  });
}

std::unique_ptr<Kernel> make_decoding_kernel(const Graph& graph, const Node& node, Isa isa) {
  if (!node.is("CachedAttention")) return nullptr;
  const Attributes& attributes = node.attributes;
  return cpu::make_cached_attention(isa, {.sizes = head_sizes_of(graph, node),
                                          .scale = attributes.real("scale"),
                                          .softcap = attributes.real("softcap"),
                                          .window = attributes.integer("window"),
                                          .interleaved = attributes.integer("interleaved") != 0,
                                          .half_cache = ops::decoder_attention::has_half_cache(attributes)});
}

}  // namespace burnish
