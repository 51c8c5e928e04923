#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace burnish {

struct RaiseReport {
  /// Nodes that look like a large operator and were left as they are.
  struct NearMatch {
    std::string pattern;  // Such as "Attention".
    std::string node;
    std::string reason;
  };

  /// How many of each of Burnish's large operators the result has.
  std::map<std::string, int64_t> fused;
  std::vector<NearMatch> near_matches;
};

/// Turns what means one of Burnish's large operators into it, however it is spelled. `graph` should be simplified.
Graph raise_operators(const Graph& graph, RaiseReport* report = nullptr);

}  // namespace burnish
