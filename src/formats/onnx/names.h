#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "ir/graph.h"

namespace burnish::onnx {

/// A name for each value of a graph, unique across all of its blocks. Inputs keep theirs, and a computed value takes
/// the first name that it is returned under.
class Names {
 public:
  explicit Names(const Graph& graph);

  /// Empty for kNone, as ONNX spells an omitted input or output.
  std::string of(ValueId value) const { return value == ValueId::kNone ? "" : names_[index_of(value)]; }

  /// A name that nothing has yet: `hint` itself, or with a number after it.
  std::string fresh(const std::string& hint);

 private:
  void name_interface(const Graph& graph);

  std::vector<std::string> names_;
  /// Each name in use, with the last number that was put after it.
  std::unordered_map<std::string, int64_t> taken_;
};

/// Whether a node of `block` itself makes `value`.
bool computes(const Block& block, ValueId value);

}  // namespace burnish::onnx
