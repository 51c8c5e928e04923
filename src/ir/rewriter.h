#pragma once

#include <string_view>
#include <vector>

#include "ir/builder.h"

namespace burnish {

/// Who makes and who reads each value of a graph, which must outlive this.
class Usage {
 public:
  explicit Usage(const Graph& graph);

  /// Null for inputs, constants and kNone.
  const Node* producer(ValueId value) const;
  /// The producer, if it is the known operator `op`.
  const Node* producer(ValueId value, std::string_view op) const;
  /// The same, if the value is also read just once, and in the block that makes it: a rule may then absorb that node.
  const Node* sole_producer(ValueId value, std::string_view op) const;
  /// A node appears once for each input that names the value.
  const std::vector<const Node*>& readers(ValueId value) const { return entries_[index_of(value)].readers; }
  /// Readers, and outputs of blocks.
  int64_t use_count(ValueId value) const;

 private:
  struct Entry {
    const Node* producer = nullptr;
    std::vector<const Node*> readers;
    int64_t returned = 0;
    const Block* home = nullptr;
    bool captured = false;
  };

  void note(const Block& block);

  std::vector<Entry> entries_;
};

/// Builds a new graph from a source, node by node. Rules look at the source, whose ids `mapped` translates, and
/// add to the new graph through the Builder.
class Rewriter : public Builder {
 public:
  /// Either replaces all of the node's outputs and returns true, or returns false to have the node copied.
  using Rule = FunctionRef<bool(Rewriter&, const Node&)>;

  /// Declares the source's inputs, limits and origin.
  explicit Rewriter(const Graph& source);

  const Graph& source() const { return source_; }
  const Usage& usage() const { return usage_; }

  ValueId mapped(ValueId value);
  Values mapped(const Values& values);
  /// A replacement that has no name takes the value's.
  void replace(ValueId value, ValueId replacement);
  /// Any replacements beyond the node's outputs are ignored.
  void replace(const Node& node, const Values& replacements);

  /// Offers each node of `block` to `rule`, the nodes of copied subgraphs too.
  void apply(const Block& block, Rule rule);
  /// Applies `rule` to the whole source, and finishes with the source's outputs.
  Graph sweep(Rule rule);
  /// Copies a node as if no rule had taken it. `rule` is for the nodes of its blocks.
  void copy(const Node& node, Rule rule);

 private:
  const Graph& source_;
  Usage usage_;
  Values replacements_;
};

/// One sweep of `rule` over the graph. What it leaves unused is removed.
Graph rewrite(const Graph& graph, Rewriter::Rule rule);
/// The same, but absent where the rule took no node.
std::optional<Graph> rewrite_if_any(const Graph& graph, Rewriter::Rule rule);

}  // namespace burnish
