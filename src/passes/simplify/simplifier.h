#pragma once

#include <deque>
#include <map>
#include <optional>
#include <tuple>

#include "ir/rewriter.h"
#include "passes/simplify/known_sizes.h"

namespace burnish::simplifying {

/// About what a node takes in a file: a constant this small may always replace one.
constexpr int64_t kNodeBytes = 64;

/// One sweep. Its rules look at the new graph, where operands are already simple, so a chain collapses as it is built.
class Simplifier : public Rewriter {
 public:
  explicit Simplifier(const Graph& source) : Rewriter(source), absorbed_(source.values.size()) {}

  /// `originals` has, for each of the source's values, null or an equal constant that takes its place.
  Graph run(std::vector<ConstantPtr> originals);
  /// Whether a rule applied.
  bool changed() const { return changed_; }

  /// Adds a node, and simplifies it.
  Values make_several(std::string_view op, Values inputs, const Attributes& attributes, size_t output_count);
  ValueId make(std::string_view op, Values inputs, const Attributes& attributes = {}) {
    return make_several(op, std::move(inputs), attributes, 1).front();
  }

  /// The known node with no blocks that makes a value of the new graph, or null.
  const Node* maker(ValueId value) const;
  const Node* maker(ValueId value, std::string_view op) const;
  /// The value's contents, when they are all numbers.
  std::optional<Integers> numbers(ValueId value) const;
  /// The number that every element is, where that is cheap to see.
  std::optional<double> uniform_value(ValueId value) const;
  /// Whether both shapes are known, and proved equal.
  bool same_shape(ValueId a, ValueId b) const;
  /// Whether the result may use what came with this opset.
  bool has_opset(int64_t version) const;

  KnownSizes& sizes() { return sizes_; }

  /// Has the sweep skip a source node whose outputs a rule has replaced.
  void absorb(const Node& node) { absorbed_[index_of(node.output())] = true; }

 private:
  struct Made {
    Node node;
    Values simplified;
  };

  void visit(const Block& block);
  void visit(const Node& node);
  bool is_folded(const Node& node) const;
  bool inline_branch(const Node& node);
  /// Its blocks are simplified.
  void copy_as_it_is(const Node& node);
  Block rebuild(const Block& inner, const Types& inputs);
  std::optional<Block> rebuild_with_kept_sizes(const Node& loop, const Block& body);
  /// Sets `rewritten` if the results are not the node's own.
  Values add(Node node, size_t output_count, bool& rewritten);
  void order_operands(Node& node);
  ValueId apply_rules(const Node& node);

  std::vector<ConstantPtr> constants_;
  std::vector<bool> absorbed_;
  bool counts_hold_ = true;  // Whether the source's constants have just the readers that `usage` lists.
  std::deque<Made> made_;
  std::vector<const Made*> makers_;
  std::map<std::tuple<const Operator*, ValueId, ValueId>, bool> operand_orders_;
  KnownSizes sizes_;
  int depth_ = 0;
  int guessing_depth_ = 0;
  bool changed_ = false;
};

}  // namespace burnish::simplifying
