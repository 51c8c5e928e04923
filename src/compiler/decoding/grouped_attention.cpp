#include "compiler/decoding/grouped_attention.h"

#include <algorithm>

#include "ir/ops/attention.h"
#include "ir/ops/ort_grouped_attention.h"
#include "passes/raise/algebra.h"
#include "passes/raise/cuts.h"

namespace burnish {
namespace {

using enum ops::grouped_attention::Input;

constexpr ValueId kNone = ValueId::kNone;

// Back through casts that hold any count, and with `views` through changes of shape too.
ValueId origin_of(const Rewriter& b, ValueId value, bool views) {
  while (const Node* node = b.usage().producer(value)) {
    const DType dtype = b.source().type(value).dtype;
    const bool widens = node->is("Cast") && (dtype == DType::kInt32 || dtype == DType::kInt64);
    if (!widens && !(views && raising::is_view(*node))) break;
    value = node->inputs[0];
  }
  return value;
}

// The input [B, T] of which `last_keys` is each row's sum less one. Else kNone.
ValueId counted_mask(const Rewriter& b, ValueId last_keys) {
  const Graph& graph = b.source();
  const Node* difference = b.usage().producer(origin_of(b, last_keys, true), "Sub");
  if (difference == nullptr || raising::number_in(graph, difference->inputs[1]) != 1) return kNone;
  const Node* sum = b.usage().producer(origin_of(b, difference->inputs[0], true), "ReduceSum");
  if (sum == nullptr || sum->input(1) == kNone) return kNone;
  const auto axis = raising::number_in(graph, sum->inputs[1]);
  const ValueId mask = origin_of(b, sum->inputs[0], false);
  const TensorType& type = graph.type(mask);
  return (axis == 1 || axis == -1) && type.shape && type.rank() == 2 ? mask : kNone;
}

}  // namespace

bool assume_no_padding(Rewriter& b, const Node& node, UsualCall& call) {
  if (!node.is("com.microsoft.GroupQueryAttention") || node.input(kPastKey) == kNone) return false;
  if (node.input(kPositions) != kNone || node.input(kGroupedBias) != kNone) return false;
  // Without a shape, the operator's rule has not accepted the inputs.
  if (!b.source().type(node.output()).shape || node.attributes.integer("local_window_size") == 0) return false;
  const Values& graph_inputs = b.source().body.inputs;
  const auto mask = std::ranges::find(graph_inputs, counted_mask(b, node.inputs[kLastKeys]));
  if (mask == graph_inputs.end()) return false;

  Values inputs = b.mapped(node.inputs);
  inputs.resize(kInputs, kNone);
  const TensorType& mask_type = b.source().type(*mask);
  const TensorType query = b.type(inputs[ops::kQuery]);
  const auto past = input_axis_of(b.source(), b.type(inputs[kPastKey]).dim(2));
  const auto fresh = input_axis_of(b.source(), query.dim(1));
  const bool total_is_masks = b.type(inputs[kTotalLength]).contents == std::vector{mask_type.dim(1)};
  if (!past || !fresh || !total_is_masks || mask_type.dim(0) != query.dim(0)) return false;

  const Values results = ops::grouped_attention::without_padding(b, node.attributes, inputs);
  if (!b.type(results.front()).shape) return false;
  b.replace(node, results);
  const UsualCall::FullMask full{static_cast<size_t>(mask - graph_inputs.begin()), *past, *fresh};
  if (std::ranges::count(call.full_masks, full) == 0) call.full_masks.push_back(full);
  return true;
}

}  // namespace burnish
