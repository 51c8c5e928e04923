#include "passes/decompose.h"

#include "base/error.h"
#include "ir/rewriter.h"

namespace burnish {

Graph decompose(const Graph& graph, FunctionRef<bool(const Graph&, const Node&)> keep) {
  bool changed = false;
  Graph result = rewrite(graph, [&](Rewriter& rewriter, const Node& node) {
    if (node.definition == nullptr || !node.definition->large() || keep(graph, node)) return false;
    Values inputs = rewriter.mapped(node.inputs);
    inputs.resize(node.definition->padded_input_count(inputs.size()), ValueId::kNone);
    try {
      rewriter.replace(node, node.definition->decompose(rewriter, node.attributes, inputs));
    } catch (const Error&) {
      if (!graph.origin) throw;
      return false;  // It needs sizes that only a call will give.
    }
    return changed = true;
  });
  // A decomposition may itself use large operators.
  return changed ? decompose(result, keep) : result;
}

}  // namespace burnish
