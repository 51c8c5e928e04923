#include "passes/simplify.h"

#include "ir/rewriter.h"

namespace burnish {

Graph simplify(const Graph& graph) {
  return rewrite(graph, [](Rewriter&, const Node&) { return false; });
}

}  // namespace burnish
