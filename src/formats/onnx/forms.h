#pragma once

// Turns a node between the form that an opset gives its operator and the newest form, which is the graph's.
#include "ir/graph.h"

namespace burnish::onnx {

/// A node that is being converted in place. Its `op` and `domain` are ONNX's.
struct Site {
  Node& node;
  /// The opset of the file that it is read from or written to.
  int64_t opset;
  const Graph& graph;
  FunctionRef<ValueId(const ConstantPtr&)> add_constant;
};

/// False when no node of the newest form means exactly the same, and then the node is spoilt.
bool to_newest_form(const Site& site);

/// Spells a node that has a definition for the site's opset, with no attribute that it can do without. Returns that
/// opset, or else a later one that it needs, and then the node is spoilt.
int64_t to_form_of_opset(const Site& site);

/// Whether a standard node that is valid in opset `older` is valid, and means the same, in `newer`.
bool keeps_its_form(std::string_view op, int64_t older, int64_t newer);

}  // namespace burnish::onnx
