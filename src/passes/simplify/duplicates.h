#pragma once

#include <map>
#include <vector>

#include "ir/graph.h"

namespace burnish::simplifying {

/// Finds weights with equal contents. It remembers what it has read, so it can be asked about each form of a graph.
class DuplicateFinder {
 public:
  /// For each value of the graph, null or the earlier constant that equals it.
  std::vector<ConstantPtr> find(const Graph& graph);

 private:
  /// Of more and more of the contents, as `level` rises.
  uint64_t fingerprint(const ConstantPtr& constant, int level);
  void split(const Graph& graph, const Values& group, int level, std::vector<ConstantPtr>& originals);

  std::map<std::pair<ConstantPtr, int>, uint64_t> fingerprints_;
};

}  // namespace burnish::simplifying
