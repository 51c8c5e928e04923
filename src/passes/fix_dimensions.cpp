#include "passes/fix_dimensions.h"

#include <set>

#include "base/error.h"
#include "ir/rewriter.h"

namespace burnish {
namespace {

Dim substitute(const Dim& dim, const std::map<std::string, int64_t>& sizes, std::set<std::string>& seen) {
  if (!dim.known()) return dim;
  Dim sum = dim.offset();
  for (const Dim::Term& term : dim.terms()) {
    Dim product = term.factor;
    for (const std::string& symbol : term.symbols) {
      seen.insert(symbol);
      product = product * (sizes.contains(symbol) ? Dim(sizes.at(symbol)) : Dim::symbol(symbol));
    }
    sum = sum + product;
  }
  return sum;
}

}  // namespace

Graph fix_dimensions(Graph graph, const std::map<std::string, int64_t>& sizes) {
  std::set<std::string> names;
  for (const ValueId input : graph.body.inputs) {
    auto& shape = graph.values[index_of(input)].type.shape;
    if (!shape) continue;
    for (Dim& dim : *shape) dim = substitute(dim, sizes, names);
  }
  for (const auto& [name, size] : sizes) {
    if (!names.contains(name)) {
      fail("the model has no dimension '{}'; its dimensions are: {}", name, names.empty() ? "all fixed" : join(names));
    }
    if (size < 1) fail("{} must be at least 1, but it is {}", name, size);
    const auto limit = graph.dim_limits.extract(name);
    if (limit && size > limit.mapped().max) {
      fail("{} {} is past {} (at most {})", name, size, limit.mapped().meaning, limit.mapped().max);
    }
  }
  // Copying the nodes infers their types again.
  return rewrite(graph, [](Rewriter&, const Node&) { return false; });
}

}  // namespace burnish
