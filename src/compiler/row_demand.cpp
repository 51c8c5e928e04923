#include "compiler/row_demand.h"

#include <algorithm>

#include "compiler/quantized/rules.h"
#include "ir/ops/attention.h"
#include "ir/ops/gather_quantized.h"
#include "ir/ops/quantized_linear.h"
#include "ir/ops/sequence.h"

namespace burnish {

RowDemand::RowDemand(const Graph& graph, ValueId mask)
    : graph_(graph), usage_(graph), mask_(mask), needed_(graph.values.size(), RowSet::kNone) {
  for (const ValueId output : graph.body.outputs) need(output, RowSet::kAll);
  for (auto node = graph.body.nodes.rbegin(); node != graph.body.nodes.rend(); ++node) propagate(*node);
}

RowDemand::Role RowDemand::role(const Node& node) const {
  if (node.definition == nullptr || node.outputs.size() != 1) return Role::kOpaque;
  const bool batched = is_batched(node.input(0));
  if (batched && node.is("Gather") &&
      normalize_axis(node.attributes.integer("axis"), graph_.type(node.inputs[0]).rank()) == 1) {
    const TensorType& index = graph_.type(node.inputs[1]);
    return index.shape && index.rank() == 0 && index.contents && index.contents->front() == 0 ? Role::kPick
                                                                                              : Role::kOpaque;
  }
  if (!graph_.type(node.output()).shape) return Role::kOpaque;
  if (batched && node.is("Pool") && is_batched(node.inputs[1]) && is_zero_on_padding(node.inputs[1])) {
    return node.inputs[1] == mask_ && picked_rows(node) != RowSet::kKept ? Role::kPick : Role::kPool;
  }
  if (batched && node.is("ZeroPadding") && node.inputs[1] == mask_) return Role::kZeroPadding;
  if (needed(node.output()) == RowSet::kAll || !has_rows(node.output())) return Role::kOpaque;
  if (node.is("Attention")) {
    // A milder fill, such as -10000, hides a key only while the scores stay far from it.
    const bool hides_padding = node.input(3) == mask_ && node.attributes.real("mask_fill") <= ops::kHidingBias;
    const bool self = batched && is_batched(node.inputs[1]) && is_batched(node.inputs[2]);
    return hides_padding && self && ops::is_bidirectional_over_rows(graph_, node) ? Role::kAttention : Role::kOpaque;
  }
  return is_rowwise(node) ? Role::kRowwise : Role::kOpaque;
}

RowSet RowDemand::picked_rows(const Node& node) {
  if (node.is("Gather")) return RowSet::kStart;
  switch (ops::pool_mode(node.attributes)) {
    case ops::PoolMode::kFirst: return RowSet::kFirstReal;
    case ops::PoolMode::kLast: return RowSet::kLastReal;
    default: return RowSet::kKept;
  }
}

bool RowDemand::feeds_rows(const Node& node, size_t input) const {
  const ValueId value = node.inputs[input];
  if (!has_rows(value)) return false;
  if (node.definition->kind == Operator::Kind::kElementwise) {
    return graph_.type(value).rank() == graph_.type(node.output()).rank();
  }
  return input == (ops::looks_up_rows(node) ? 1 : 0);
}

bool RowDemand::has_rows(ValueId value) const {
  const TensorType& type = graph_.type(value);
  const TensorType& mask = graph_.type(mask_);
  return type.shape && type.rank() >= 2 && (type.dim(0) == mask.dim(0) || type.dim(0) == 1) &&
         type.dim(1) == mask.dim(1);
}

bool RowDemand::is_batched(ValueId value) const {
  return has_rows(value) && graph_.type(value).dim(0) == graph_.type(mask_).dim(0);
}

bool RowDemand::is_rowwise(const Node& node) const {
  const int64_t rank = graph_.type(node.output()).rank();
  if (ops::is_linear(node) || node.is("LayerNorm") || node.is("RMSNorm")) return rank >= 3 && feeds_rows(node, 0);
  if (node.is("MatMulInteger")) {
    const TensorType& right = graph_.type(node.inputs[1]);
    return rank >= 3 && feeds_rows(node, 0) && right.shape && right.rank() == 2 &&
           quantized::is_single(graph_.type(node.input(2)));
  }
  if (ops::looks_up_rows(node)) return feeds_rows(node, 1);
  if (node.is("Gather")) {
    return normalize_axis(node.attributes.integer("axis"), graph_.type(node.inputs[0]).rank()) >= 2 &&
           feeds_rows(node, 0);
  }
  if (node.definition->kind != Operator::Kind::kElementwise) return false;
  for (size_t input = 0; input < node.inputs.size(); ++input) {
    if (feeds_rows(node, input)) continue;
    // Any other operand must be the same for all rows.
    const TensorType& type = graph_.type(node.inputs[input]);
    if (!type.present()) continue;
    for (int64_t axis = 0; axis < type.rank() - (rank - 2); ++axis) {
      if (type.dim(axis) != 1) return false;
    }
  }
  return true;
}

bool RowDemand::is_zero_on_padding(ValueId value) const {
  if (value == mask_) return true;
  if (const Node* cast = usage_.producer(value, "Cast")) return is_zero_on_padding(cast->inputs[0]);
  const Node* product = usage_.producer(value, "Mul");
  if (product == nullptr) return false;
  // Zero times anything is zero only when that thing is finite.
  const auto is_finite = [&](ValueId factor) {
    const Node* cast = usage_.producer(factor, "Cast");
    return !is_floating(graph_.type(cast != nullptr ? cast->inputs[0] : factor).dtype);
  };
  return std::ranges::all_of(product->inputs, is_finite) &&
         std::ranges::any_of(product->inputs, [&](ValueId factor) { return is_zero_on_padding(factor); });
}

void RowDemand::propagate(const Node& node) {
  switch (role(node)) {
    case Role::kOpaque: for_each_use(node, [&](ValueId value) { need(value, RowSet::kAll); }); break;
    case Role::kRowwise:
      for (size_t input = 0; input < node.inputs.size(); ++input) {
        need(node.inputs[input], feeds_rows(node, input) ? needed(node.output()) : RowSet::kAll);
      }
      break;
    case Role::kAttention:
      need(node.inputs[0], needed(node.output()));
      need(node.inputs[1], RowSet::kKept);
      need(node.inputs[2], RowSet::kKept);
      need(node.input(4), RowSet::kAll);
      break;
    case Role::kPick: need(node.inputs[0], picked_rows(node)); break;
    case Role::kPool:
    case Role::kZeroPadding:
      for (const ValueId input : node.inputs) need(input, RowSet::kKept);
      break;
  }
}

void RowDemand::need(ValueId value, RowSet rows) {
  if (value == ValueId::kNone) return;
  reads_start_ = reads_start_ || rows == RowSet::kStart;
  RowSet& current = needed_[index_of(value)];
  // Every pick is among the kept rows, so those serve any two different demands short of all.
  current = current == RowSet::kNone || current == rows ? rows : std::max({current, rows, RowSet::kKept});
}

}  // namespace burnish
