#include "targets/lower.h"

#include "ir/rewriter.h"
#include "passes/decompose.h"
#include "passes/fold_transposes.h"
#include "targets/fusions.h"

namespace burnish {
namespace {

bool standardize_layer_norm(Rewriter& rewriter, const Node& node) {
  if (!node.is("LayerNorm")) return false;
  rewriter.replace(node, rewriter.foreign("", "LayerNormalization", rewriter.mapped(node.inputs),
                                          {{"axis", -1}, {"epsilon", node.attributes.real("epsilon")}},
                                          {rewriter.source().type(node.output())}));
  return true;
}

}  // namespace

Graph lower_to_plain_onnx(const Graph& graph) {
  const Graph decomposed = decompose(graph, [](const Graph&, const Node& node) { return node.is("LayerNorm"); });
  return fold_transposes(rewrite(decomposed, &standardize_layer_norm));
}

Graph lower_for_target(const Graph& graph, const std::string& target) {
  return lower_to_plain_onnx(fuse_for_target(graph, find_target(target)));
}

}  // namespace burnish
