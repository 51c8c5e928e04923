#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>

#include "passes/precision/narrow_linears.h"

namespace burnish {

/// The Linears that were rounded for one part of a model, for its other parts to use. Each part would calibrate them
/// differently, and a file would then hold a weight twice. They are known by their weights' values.
class SharedLayers {
 public:
  void remember(const std::string& method, const Graph& graph, const NarrowLinears& made);
  /// What that method made of the layer's Linears: all of them, or none.
  NarrowLinears recall(const std::string& method, const Graph& graph, const Layer& layer);
  /// What it made of a Linear whose weight is this table, as a tied head's is; else null.
  const NarrowLinear* tied_to(const std::string& method, const ConstantPtr& table);

 private:
  struct Entry {
    uint64_t bias;
    NarrowLinear linear;
  };

  const Entry* find(const std::string& method, const ConstantPtr& weight);
  uint64_t fingerprint(const ConstantPtr& constant);

  std::map<std::pair<std::string, uint64_t>, Entry> entries_;
  std::map<ConstantPtr, uint64_t> fingerprints_;
};

}  // namespace burnish
