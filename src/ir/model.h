#pragma once

#include <map>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace burnish {

/// An output that the next call receives as an input, so that a runner may keep the two as one piece of state.
struct CachePair {
  std::string past;
  std::string present;

  friend bool operator==(const CachePair&, const CachePair&) = default;
};

/// A graph that runs on its own, such as an encoder or a decoder. Parts share weights by sharing constants.
struct Part {
  std::string name = "model";
  Graph graph;
  std::vector<CachePair> caches;
};

/// The key of a model's metadata that holds its generation settings, as JSON.
constexpr const char* kGenerationKey = "generation";

struct Model {
  std::vector<Part> parts;
  /// What users of the model need besides its graphs, such as its task or generation settings.
  std::map<std::string, std::string> metadata;

  /// An empty name means the first part. Fails, listing the parts, when there is no such one.
  const Part& part(const std::string& name) const;
};

}  // namespace burnish
