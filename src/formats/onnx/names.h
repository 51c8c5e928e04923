#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "ir/graph.h"

namespace burnish::onnx {

/// Hands out names, each only once.
class NamePool {
 public:
  /// False when the name is taken.
  bool claim(const std::string& name) { return taken_.try_emplace(name).second; }
  /// A name that nothing has yet: `hint` itself, or with a number after it.
  std::string fresh(const std::string& hint);

 private:
  /// Each name in use, with the last number that was put after it.
  std::unordered_map<std::string, int64_t> taken_;
};

/// A name for each value and node of a graph, unique across all of its blocks. Inputs keep theirs, and a computed value
/// takes the first name that it is returned under.
class Names {
 public:
  explicit Names(const Graph& graph);

  /// Empty for kNone, as ONNX spells an omitted input or output.
  std::string of(ValueId value) const { return value == ValueId::kNone ? "" : names_[index_of(value)]; }
  /// In a graph with an origin, the name that its file gave it, which may be none.
  std::string of(const Node& node) const;

  std::string fresh(const std::string& hint) { return values_.fresh(hint); }

  /// Whether a node of `block` itself makes `value`.
  bool computes(const Block& block, ValueId value) const { return homes_[index_of(value)] == &block; }

 private:
  void find_homes(const Block& block);
  void name_interface(const Graph& graph);
  void name_values(const Graph& graph);
  void name_nodes(const Graph& graph);

  std::vector<std::string> names_;
  std::vector<const Block*> homes_;
  std::unordered_map<const Node*, std::string> node_names_;
  NamePool values_;
};

}  // namespace burnish::onnx
