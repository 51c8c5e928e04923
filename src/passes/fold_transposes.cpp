#include "passes/fold_transposes.h"

#include <algorithm>
#include <map>

#include "ir/rewriter.h"

namespace burnish {
namespace {

bool transposes_matrix(const Node* node) {
  return node->is("Transpose") && node->attributes.integers("perm") == Integers{1, 0};
}

}  // namespace

Graph fold_transposes(const Graph& graph) {
  // Each branch of an If has its own Transpose of a weight, and they must share the result.
  std::map<ValueId, ConstantPtr> folded;
  return rewrite(graph, [&](Rewriter& rewriter, const Node& node) {
    const ValueId matrix = node.input(0);
    const ConstantPtr constant = graph.constant(matrix);
    if (!transposes_matrix(&node) || !constant || bit_width(constant->dtype()) < 8) return false;
    const Usage& usage = rewriter.usage();
    if (std::ranges::count_if(usage.readers(matrix), transposes_matrix) != usage.use_count(matrix)) return false;
    ConstantPtr& transposed = folded[matrix];
    if (!transposed) transposed = Constant::transposed(constant);
    rewriter.replace(node.output(), rewriter.constant(transposed, graph[matrix].name));
    return true;
  });
}

}  // namespace burnish
