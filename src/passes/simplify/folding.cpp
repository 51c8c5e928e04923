#include "passes/simplify/folding.h"

#include <algorithm>
#include <numeric>

#include "base/interrupt.h"
#include "passes/simplify/constant_results.h"
#include "passes/simplify/simplifier.h"

namespace burnish::simplifying {
namespace {

// Which nodes to fold is a minimum cut. Two cuts that take linear time cover what models have: at each node, the tree
// of what it alone reads; and the whole of each connected region of constants.
class Planner {
 public:
  Planner(const Graph& graph, const Usage& usage) : graph_(graph), usage_(usage), entries_(graph.values.size()) {
    for (size_t index = 0; index < entries_.size(); ++index) {
      Entry& entry = entries_[index];
      entry.region = index;
      entry.constant = graph.values[index].constant;
      if (entry.constant) entry.bytes = entry.cost = static_cast<double>(entry.constant->size_bytes());
    }
  }

  std::vector<ConstantPtr> plan() {
    for_each_node(graph_.body, [&](const Node& node) { weigh_tree(node); });
    std::vector<ConstantPtr> replacements(entries_.size());
    if (nodes_.empty()) return replacements;
    const std::vector<double> savings = savings_by_region();
    for (const Node* node : nodes_) {
      for (const ValueId output : node->outputs) {
        const Entry& entry = at(output);
        const bool whole = savings[region_of(output)] >= 0;
        if (whole ? leaves_region(output) : entry.folded) replacements[index_of(output)] = entry.constant;
      }
    }
    return replacements;
  }

 private:
  struct Entry {
    ConstantPtr constant;  // What the value holds, while that may be needed.
    double bytes = 0;
    double cost = 0;  // The bytes that go if the value is no longer read.
    int64_t constant_uses = 0;
    size_t region = 0;
    bool folded = false;
  };

  Entry& at(ValueId value) { return entries_[index_of(value)]; }

  size_t region_of(ValueId value) {
    size_t index = index_of(value);
    while (entries_[index].region != index) index = entries_[index].region = entries_[entries_[index].region].region;
    return index;
  }

  bool leaves_region(ValueId value) { return at(value).constant_uses < usage_.use_count(value); }

  void weigh_tree(const Node& node) {
    const auto known = [&](ValueId input) { return input == ValueId::kNone || at(input).constant; };
    if (!std::ranges::all_of(node.inputs, known) || !is_foldable(graph_, node)) return;
    check_interrupt();
    std::vector<ConstantPtr> inputs;
    for (const ValueId input : node.inputs) inputs.push_back(input == ValueId::kNone ? nullptr : at(input).constant);
    const std::vector<ConstantPtr> results = constant_results(graph_, node, inputs);
    if (results.empty()) return;
    nodes_.push_back(&node);
    double cost = kNodeBytes;
    for (const ValueId input : node.inputs) {
      if (input != ValueId::kNone) cost += note_use(input, node);
    }
    double bytes = 0;
    for (const ConstantPtr& result : results) bytes += static_cast<double>(result->size_bytes());
    for (size_t position = 0; position < results.size(); ++position) {
      Entry& entry = at(node.outputs[position]);
      entry.constant = results[position];
      entry.bytes = static_cast<double>(entry.constant->size_bytes());
      entry.folded = bytes <= cost;
      entry.cost = entry.folded ? entry.bytes : results.size() == 1 ? cost : 0;
      entries_[region_of(node.outputs[position])].region = region_of(node.output());
    }
    if (bytes > cost) return;
    // A long chain must not hold all of its steps.
    for (const ValueId input : node.inputs) {
      if (input != ValueId::kNone && usage_.use_count(input) == 1) at(input).constant = nullptr;
    }
  }

  /// Gives the bytes that go with `reader`, counted at its last use of the value.
  double note_use(ValueId value, const Node& reader) {
    Entry& entry = at(value);
    // A shared scalar or list of axes would tie unrelated regions together.
    if (!graph_.constant(value) || entry.bytes > kNodeBytes)
      entries_[region_of(value)].region = region_of(reader.output());
    if (++entry.constant_uses < usage_.use_count(value)) return 0;
    return std::ranges::count(usage_.readers(value), &reader) == entry.constant_uses ? entry.cost : 0;
  }

  std::vector<double> savings_by_region() {
    std::vector<double> savings(entries_.size());
    for (const Node* node : nodes_) {
      savings[region_of(node->output())] += kNodeBytes;
      for (const ValueId output : node->outputs) {
        if (leaves_region(output)) savings[region_of(output)] -= at(output).bytes;
      }
    }
    for (size_t index = 0; index < entries_.size(); ++index) {
      const auto value = static_cast<ValueId>(index);
      if (graph_.constant(value) && !leaves_region(value)) savings[region_of(value)] += at(value).bytes;
    }
    return savings;
  }

  const Graph& graph_;
  const Usage& usage_;
  std::vector<Entry> entries_;
  std::vector<const Node*> nodes_;  // Those whose results are known.
};

}  // namespace

std::vector<ConstantPtr> plan_folding(const Graph& graph, const Usage& usage) { return Planner(graph, usage).plan(); }

}  // namespace burnish::simplifying
