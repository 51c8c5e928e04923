#include "passes/precision/delicate_values.h"

#include <algorithm>
#include <ranges>

#include "ir/operator.h"
#include "passes/precision/narrow_forms.h"

namespace burnish {
namespace {

bool sums(const Node& node) {
  return is_among(node,
                  "CumProd CumSum GlobalAveragePool GlobalLpPool LogCumSumExp LpPool ReduceL1 ReduceL2 ReduceLogSum "
                  "ReduceLogSumExp ReduceMean ReduceProd ReduceSum ReduceSumSquare");
}

bool is_pointwise(const Node& node) {
  return only_moves(node) || (node.definition != nullptr && node.definition->kind == Operator::Kind::kElementwise);
}

class Search {
 public:
  explicit Search(const Graph& graph) : graph_(graph), found_(graph.values.size()), sources_(graph.values.size()) {}

  std::vector<Delicacy> run() {
    for (const Node& node : graph_.body.nodes) follow_forwards(node);
    for (const Node& node : graph_.body.nodes | std::views::reverse) follow_backwards(node);
    return std::move(found_);
  }

 private:
  struct Source {
    /// It comes from a product with weights, so it is an activation.
    bool learned = false;
    /// Integers or a Range went into it since the last such product.
    bool counted = false;
  };

  bool is_computed_float(ValueId value) const {
    return graph_.type(value).dtype == DType::kFloat32 && !graph_.constant(value);
  }

  void follow_forwards(const Node& node) {
    const auto is_weight = [&](ValueId input) { return is_weight_matrix(graph_, input); };
    const bool weighs = node.definition == nullptr || !node.blocks.empty() ||
                        (is_product(node) && std::ranges::any_of(node.inputs, is_weight));
    const bool counts = node.is("Range") || (node.is("Cast") && !is_floating(graph_.type(node.inputs[0]).dtype));
    Source source{.learned = weighs, .counted = counts};
    int operands = 0;
    int statistics = 0;
    for (const ValueId input : node.inputs) {
      if (weighs || !is_computed_float(input)) continue;
      source.learned = source.learned || sources_[index_of(input)].learned;
      source.counted = source.counted || sources_[index_of(input)].counted;
      ++operands;
      statistics += found_[index_of(input)].statistic ? 1 : 0;
    }
    for (const ValueId output : node.outputs) {
      if (!is_computed_float(output)) continue;
      sources_[index_of(output)] = source;
      found_[index_of(output)].statistic = sums(node) || (is_pointwise(node) && operands > 0 && statistics == operands);
    }
  }

  void follow_backwards(const Node& node) {
    const auto any_result = [&](bool Delicacy::* trait) {
      return std::ranges::any_of(
          node.outputs, [&](ValueId output) { return output != ValueId::kNone && found_[index_of(output)].*trait; });
    };
    const bool exact = any_result(&Delicacy::exact);
    const bool passes_divisor =
        any_result(&Delicacy::divisor) && (only_moves(node) || is_among(node, "Abs Add Clip Max Min Mul Sqrt Sub Sum"));
    for (size_t position = 0; position < node.inputs.size(); ++position) {
      const ValueId input = node.inputs[position];
      if (!is_computed_float(input)) continue;
      Delicacy& value = found_[index_of(input)];
      const Source& source = sources_[index_of(input)];
      const bool wanted = exact || needs_exactly(node, position);
      const bool compared = is_among(node, "Ceil Equal Floor Greater GreaterOrEqual Less LessOrEqual Mod Round");
      value.exact = value.exact || (wanted && !source.learned) || ((wanted || compared) && source.counted);
      value.summand = value.summand || sums(node) || (only_moves(node) && any_result(&Delicacy::summand));
      value.divisor = value.divisor || passes_divisor || divides_by(graph_, node, position);
    }
    // What these do with a count is not known.
    if (node.definition == nullptr || !node.blocks.empty()) {
      for_each_use(node, [&](ValueId value) { found_[index_of(value)].exact |= sources_[index_of(value)].counted; });
    }
    const bool grows = is_among(node, "Exp Pow") || (node.is("Mul") && node.inputs[0] == node.inputs[1]);
    for (const ValueId output : node.outputs) {
      if (output != ValueId::kNone && !grows) found_[index_of(output)].summand = false;
    }
  }

  bool needs_exactly(const Node& node, size_t input) const {
    if (node.is("Cast")) return !is_floating(graph_.type(node.output()).dtype);
    if (is_among(node, "AffineGrid Cos OneHot Range Sin Tan")) return true;
    return input > 0 && is_among(node, "GridSample MaxRoiPool Resize RoiAlign");
  }

  const Graph& graph_;
  std::vector<Delicacy> found_;
  std::vector<Source> sources_;
};

}  // namespace

std::vector<Delicacy> find_delicate_values(const Graph& graph) { return Search(graph).run(); }

bool accumulates(const Node& node) {
  return sums(node) || is_among(node,
                                "BatchNormalization GroupNormalization InstanceNormalization LRN LayerNormalization "
                                "LpNormalization MeanVarianceNormalization RMSNormalization "
                                "SimplifiedLayerNormalization");
}

bool only_moves(const Node& node) {
  return is_among(node,
                  "CenterCropPad Compress Concat DepthToSpace Dropout Expand Flatten Gather GatherElements GatherND "
                  "Identity Pad Reshape ReverseSequence ScatterElements ScatterND Slice SpaceToDepth Split Squeeze "
                  "TensorScatter Tile Transpose Trilu Unsqueeze Where");
}

bool divides_by(const Graph& graph, const Node& node, size_t input) {
  if (!node.is("Pow")) return input == 0 ? is_among(node, "Log Reciprocal") : is_among(node, "Div Mod");
  const ConstantPtr exponent = graph.constant(node.inputs[1]);
  return input == 0 && (!exponent || exponent->shape().count() != 1 || exponent->materialize().real_at(0) < 1);
}

}  // namespace burnish
