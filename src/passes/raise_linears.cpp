#include "passes/raise_linears.h"

#include "passes/raise/rules.h"

namespace burnish {

Graph raise_linears(const Graph& graph) {
  RaiseReport unused;
  raising::Raiser raiser(graph, unused);
  return raiser.sweep([&](Rewriter&, const Node& node) { return raising::raise_linear(raiser, node); });
}

}  // namespace burnish
