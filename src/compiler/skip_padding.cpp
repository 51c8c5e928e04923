#include "compiler/skip_padding.h"

#include <algorithm>

#include "compiler/engine_ops.h"
#include "compiler/row_demand.h"
#include "ir/ops/attention.h"
#include "ir/ops/quantized_linear.h"
#include "passes/masks.h"
#include "passes/outputs.h"

namespace burnish {
namespace {

using Role = RowDemand::Role;

/// The rewrite rule. A value that a row-wise node or attention makes is mapped to just its needed rows; any other is
/// mapped whole. The builder drops repeats, so indices are simply asked for again wherever they are used.
class RowPacker {
 public:
  RowPacker(Rewriter& rewriter, const RowDemand& demand, ValueId mask)
      : b_(rewriter), demand_(demand), mask_(mask), held_(rewriter.source().values.size(), RowSet::kAll) {}

  bool rewrite(const Node& node) {
    if (!node.blocks.empty()) {  // Demand is not followed into subgraphs, which get all rows of what they read.
      b_.copy(node, [](Rewriter&, const Node&) { return false; });
      return true;
    }
    const Role role = demand_.role(node);
    if (role == Role::kOpaque) return false;
    b_.replace(node, {build(node, role)});
    if (role == Role::kRowwise || role == Role::kAttention)
      held_[index_of(node.output())] = demand_.needed(node.output());
    return true;
  }

 private:
  enum KeptOutput : uint8_t { kIndices, kPositions, kStarts };

  ValueId build(const Node& node, Role role) {
    switch (role) {
      case Role::kRowwise: return build_rowwise(node);
      case Role::kAttention: return build_attention(node);
      case Role::kPick: return rows_of(node.inputs[0], RowDemand::picked_rows(node));
      case Role::kPool: {
        const ValueId x = rows_of(node.inputs[0], RowSet::kKept);
        const ValueId weights = b_.cast(rows_of(node.inputs[1], RowSet::kKept), DType::kFloat32);
        return b_.node(engine_ops::sequence_pool(), {x, weights, kept(kStarts)}, node.attributes)[0];
      }
      default:
        return b_.node(engine_ops::spread_rows(),
                       {rows_of(node.inputs[0], RowSet::kKept), kept(kIndices), b_.mapped(mask_)})[0];
    }
  }

  ValueId build_rowwise(const Node& node) {
    const int64_t rank = b_.source().type(node.output()).rank();
    const bool broadcasts = node.definition->kind == Operator::Kind::kElementwise;
    Values inputs;
    for (size_t position = 0; position < node.inputs.size(); ++position) {
      const ValueId input = node.inputs[position];
      if (demand_.feeds_rows(node, position)) {
        inputs.push_back(rows_of(input, demand_.needed(node.output())));
      } else if (broadcasts && input != ValueId::kNone && b_.source().type(input).rank() == rank) {
        inputs.push_back(merged(b_.mapped(input)));  // [1, 1, ...] loses an axis with the others.
      } else {
        inputs.push_back(b_.mapped(input));
      }
    }
    Attributes attributes = node.attributes;
    if (node.is("Gather") && attributes.integer("axis") > 0) attributes.set("axis", attributes.integer("axis") - 1);
    return b_.node(*node.definition, inputs, attributes)[0];
  }

  ValueId build_attention(const Node& node) {
    const RowSet queries = demand_.needed(node.output());
    Values inputs(9, ValueId::kNone);
    inputs[0] = rows_of(node.inputs[0], queries);
    inputs[1] = rows_of(node.inputs[1], RowSet::kKept);
    inputs[2] = rows_of(node.inputs[2], RowSet::kKept);
    if (demand_.reads_start()) {  // A start that is padding is computed, but must stay hidden as a key.
      inputs[3] =
          ops::mask_to_bias(b_, rows_of(mask_, RowSet::kKept), node.attributes.real("mask_fill"), DType::kFloat32);
    }
    inputs[4] = b_.mapped(node.input(4));
    inputs[5] = queries == RowSet::kKept ? kept(kStarts) : ValueId::kNone;
    inputs[6] = kept(kStarts);
    if (inputs[4] != ValueId::kNone) {
      inputs[7] = narrowed(kept(kPositions), queries);
      inputs[8] = kept(kPositions);
    }
    return b_.node(engine_ops::sequence_attention(), inputs, node.attributes)[0];
  }

  ValueId rows_of(ValueId value, RowSet rows) {
    const RowSet held = held_[index_of(value)];
    if (held == rows) return b_.mapped(value);
    if (held == RowSet::kKept) return narrowed(b_.mapped(value), rows);
    const bool same_for_all_sequences = b_.source().type(value).dim(0) == 1;
    const ValueId indices = narrowed(kept(same_for_all_sequences ? kPositions : kIndices), rows);
    return b_.op("Gather", {merged(b_.mapped(value)), indices});
  }

  // From the kept rows to `rows`.
  ValueId narrowed(ValueId kept_value, RowSet rows) {
    if (rows == RowSet::kKept) return kept_value;
    const char* which = rows == RowSet::kStart ? "start" : rows == RowSet::kFirstReal ? "first" : "last";
    const Values picked =
        b_.node(engine_ops::pick_rows(), {rows_of(mask_, RowSet::kKept), kept(kStarts)}, {{"which", which}});
    return b_.op("Gather", {kept_value, picked[0]});
  }

  ValueId merged(ValueId value) { return b_.node(engine_ops::merge_rows(), {value})[0]; }

  ValueId kept(KeptOutput output) {
    return b_.node(engine_ops::kept_rows(), {b_.mapped(mask_)},
                   {{"keep_start", demand_.reads_start() ? 1 : 0}})[output];
  }

  Rewriter& b_;
  const RowDemand& demand_;
  ValueId mask_;
  std::vector<RowSet> held_;
};

// Under the guard, whatever equals the mask on zeros and ones is the mask.
Graph with_the_mask_itself(const Graph& graph, ValueId mask) {
  return rewrite(graph, [&](Rewriter& b, const Node& node) {
    const ValueId used = mask_of(node);
    if (used == mask || mask_behind(graph, b.usage(), used) != mask) return false;
    if (graph.type(used).shape != graph.type(mask).shape) return false;
    Values inputs = node.inputs;
    std::ranges::replace(inputs, used, mask);
    b.replace(node, b.node(*node.definition, b.mapped(inputs), node.attributes));
    return true;
  });
}

}  // namespace

std::optional<PaddingFreeGraph> skip_padding(const Graph& source) {
  const ValueId source_mask = find_padding_mask(source);
  if (source_mask == ValueId::kNone) return std::nullopt;
  const size_t mask_input = std::ranges::find(source.body.inputs, source_mask) - source.body.inputs.begin();
  const Graph graph = with_the_mask_itself(source, source_mask);
  const ValueId mask = graph.body.inputs[mask_input];
  const RowDemand demand(graph, mask);
  const auto is_spared = [&](const Node& node) {
    return (ops::is_linear(node) || node.is("MatMulInteger")) && demand.role(node) == Role::kRowwise;
  };
  if (std::ranges::none_of(graph.body.nodes, is_spared)) return std::nullopt;

  Rewriter rewriter(graph);
  RowPacker packer(rewriter, demand, mask);
  Graph packed = rewriter.sweep([&](Rewriter&, const Node& node) { return packer.rewrite(node); });
  return PaddingFreeGraph{std::move(packed), {mask_input, demand.reads_start()}};
}

}  // namespace burnish
