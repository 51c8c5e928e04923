#include "passes/fix_dimensions.h"

#include <algorithm>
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

// The graph's own symbols are anonymous, so the names are those that its file declares.
void fix_declared(Graph& graph, const std::map<std::string, int64_t>& sizes, std::set<std::string>& seen) {
  Origin origin = *graph.origin;
  for (const ValueId id : graph.body.inputs) {
    Value& input = graph.values[index_of(id)];
    const auto declared = origin.input_shapes.find(input.name);
    if (declared == origin.input_shapes.end() || !input.type.shape) continue;
    for (size_t axis = 0; axis < std::min(declared->second.size(), input.type.shape->size()); ++axis) {
      Dim& dim = declared->second[axis];
      if (dim.name() == nullptr) continue;
      const std::string name = *dim.name();
      dim = substitute(dim, sizes, seen);
      if (!dim.value()) continue;
      if (input.preset && (input.preset->shape().rank() != input.type.rank() || input.preset->shape()[axis] != dim)) {
        fail("{} cannot be {}: the input '{}' has a default of shape {}", name, dim, input.name, input.preset->shape());
      }
      (*input.type.shape)[axis] = dim;
    }
  }
  graph.origin = std::make_shared<const Origin>(std::move(origin));
}

void fix_symbols(Graph& graph, const std::map<std::string, int64_t>& sizes, std::set<std::string>& seen) {
  for (const ValueId input : graph.body.inputs) {
    auto& shape = graph.values[index_of(input)].type.shape;
    if (!shape) continue;
    for (Dim& dim : *shape) dim = substitute(dim, sizes, seen);
  }
}

}  // namespace

Graph fix_dimensions(Graph graph, const std::map<std::string, int64_t>& sizes) {
  std::set<std::string> names;
  (graph.origin ? fix_declared : fix_symbols)(graph, sizes, names);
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
