#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.h"

namespace burnish {

/// A raised graph in ONNX's standard operators, which the engine still runs, and what each of its nodes stands for.
/// A node is known by its place in the body.
class PlainForm {
 public:
  /// `given` is the graph that was raised. Both must outlive this.
  PlainForm(const Graph& raised, const Graph& given);

  const Graph& graph() const { return graph_; }
  /// The node of the raised graph that it is a part of, or null.
  const Node* whole_of(size_t place) const { return wholes_[place]; }
  /// Such as "/pooler/Tanh (Tanh)".
  std::string describe(size_t place) const;

  struct Match {
    /// Whether the model has such a node, be it in a subgraph or one that simplifying removed.
    bool found = false;
    std::vector<size_t> places;
  };

  /// By the names of the given ONNX file, or of a checkpoint's export. A node that is now spelled another way, as a
  /// Gemm or a norm's Pow may be, stands for all of the large operator that took it in.
  Match named(std::string_view name) const;
  /// The same by operator, be it one of the given graph, the raised one or this one.
  Match of_operator(std::string_view op) const;

 private:
  void adopt_given_names();
  std::vector<size_t> parts_of(const Node* whole) const;

  const Graph& given_;
  Graph graph_;
  std::vector<const Node*> wholes_;
  /// For each node of the given graph's body, the raised node that does its work, or null.
  std::vector<const Node*> heirs_;
  std::vector<std::string> names_;
};

}  // namespace burnish
