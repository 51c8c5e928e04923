#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ir/graph.h"
#include "targets/target.h"

namespace burnish {

/// A raised graph in ONNX's standard operators, which the engine still runs, and what each of its nodes stands for.
/// A node is known by its place in the body.
class PlainForm {
 public:
  /// `given` is the graph that was raised. Both must outlive this.
  PlainForm(const Graph& raised, const Graph& given);
  /// The same with the fused operators that `target` has in `dtype`, to which it is yet to be narrowed.
  PlainForm(const Graph& raised, const Graph& given, const Target& target, DType dtype);
  /// In whatever operators `lower` leaves.
  PlainForm(const Graph& raised, const Graph& given, FunctionRef<Graph(const Graph&)> lower);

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
  /// The nodes that do the work of one of `other`, which is a form of the same graph.
  std::vector<size_t> counterparts(const PlainForm& other, size_t place) const;
  /// The nodes that do the work of a layer's node: its own parts, or the product that its weights went into.
  std::vector<size_t> parts_of_layer(const Node* whole) const;

 private:
  void find_absorbers(const Graph& raised);
  /// Those of the node that took it in, where it has no parts of its own.
  std::vector<size_t> parts_or_absorbers(const Node* whole) const;
  bool has_weights(size_t place) const;
  void adopt_given_names();
  std::vector<size_t> parts_of(const Node* whole) const;

  const Graph& given_;
  Graph graph_;
  std::vector<const Node*> wholes_;
  std::unordered_multimap<const Node*, size_t> parts_;
  /// For each raised node that has no part here, the nearest later one that has.
  std::unordered_map<const Node*, const Node*> absorbers_;
  /// For each node of the given graph's body, the raised node that does its work, or null.
  std::vector<const Node*> heirs_;
  std::vector<std::string> names_;
};

}  // namespace burnish
