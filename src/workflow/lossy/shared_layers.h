#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <span>
#include <string>

#include "passes/precision/narrow_linears.h"

namespace burnish {

/// The layers that were rounded for a model's leading part, for its other parts to use. Each would calibrate them
/// differently, and a file would then hold a weight twice. They are known by their weights' values.
class SharedLayers {
 public:
  /// Takes the place of what that method made before. Does nothing once the leading part is finished.
  void remember(const std::string& method, const Graph& graph, std::span<const Layer* const> layers,
                const NarrowLinears& made);
  void finish_leading_part() { is_settled_ = true; }

  /// What that method made of the weights of the layer's nodes: all of them, or none. A table may have been a head's.
  NarrowLinears recall(const std::string& method, const Graph& graph, const Layer& layer);

  /// What that method made for the leading part, as files in `folder`. Both do nothing once that part is finished.
  void save(const std::string& method, const std::filesystem::path& folder);
  void load(const std::string& method, const std::filesystem::path& folder);

 private:
  struct Entry {
    uint64_t bias;
    NarrowLinear narrow;
  };

  uint64_t fingerprint(const ConstantPtr& constant);

  bool is_settled_ = false;
  std::map<std::string, std::map<uint64_t, Entry>> by_method_;
  std::map<ConstantPtr, uint64_t> fingerprints_;
};

}  // namespace burnish
