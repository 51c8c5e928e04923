#include "passes/precision/narrow_caches.h"

#include "ir/ops/decoder_attention.h"
#include "ir/ops/quantized_linear.h"
#include "ir/rewriter.h"

namespace burnish {
namespace {

// Through any norms and views.
bool comes_from_integers(const Rewriter& b, ValueId value) {
  const Node* node = b.usage().producer(value);
  while (node != nullptr && !ops::is_linear(*node)) node = b.usage().producer(node->input(0));
  return node != nullptr && b.source().type(node->inputs[ops::kLinearWeight]).dtype == DType::kUint8;
}

}  // namespace

Graph with_narrow_caches(const Graph& graph) {
  return rewrite(graph, [](Rewriter& b, const Node& node) {
    if (!node.is("DecoderAttention") || !comes_from_integers(b, node.inputs[ops::decoder_attention::kKey]))
      return false;
    Attributes attributes = node.attributes;
    attributes.set("cache_type", "float16");
    b.replace(node, b.node(*node.definition, b.mapped(node.inputs), attributes));
    return true;
  });
}

}  // namespace burnish
