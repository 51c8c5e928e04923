#include "passes/simplify.h"

#include <algorithm>

#include "passes/simplify/duplicates.h"
#include "passes/simplify/simplifier.h"

namespace burnish {
namespace {

// Chains collapse within a sweep, so models settle in three or four. The limit keeps the time linear for any graph.
constexpr int kMaxSweeps = 32;

/// What a sweep reduces even where no rule applies, by merging repeats and dropping what is unused.
int64_t part_count(const Graph& graph) {
  int64_t count = std::ranges::count_if(graph.values, [](const Value& value) { return value.constant != nullptr; });
  for_each_node(graph.body, [&](const Node&) { ++count; });
  return count;
}

}  // namespace

Graph simplify(const Graph& graph) {
  simplifying::DuplicateFinder duplicates;
  Graph result;
  for (int sweep = 0; sweep < kMaxSweeps; ++sweep) {
    const Graph& source = sweep == 0 ? graph : result;
    simplifying::Simplifier simplifier(source);
    Graph next = simplifier.run(duplicates.find(source));
    const bool settled = !simplifier.changed() && part_count(next) == part_count(source);
    result = std::move(next);
    if (settled) break;
  }
  return result;
}

}  // namespace burnish
