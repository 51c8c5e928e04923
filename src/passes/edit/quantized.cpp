#include "passes/edit/quantized.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/error.h"
#include "ir/evaluator.h"
#include "ir/ops/ort_quantized.h"
#include "ir/rewriter.h"
#include "passes/edit/ports.h"

namespace burnish {
namespace {

constexpr ValueId kNone = ValueId::kNone;
enum NBitsInput : uint8_t { kX, kWeight, kScales, kZeroPoints, kGroups, kBias };

bool lists_blocks_in_order(const Graph& graph, const Node& node) {
  const ConstantPtr groups = graph.constant(node.input(kGroups));
  if (!groups) return false;
  const Tensor indices = groups->materialize();
  for (int64_t k = 0; k < indices.count(); ++k) {
    if (indices.integer_at(k) != k / node.attributes.integer("block_size")) return false;
  }
  return true;
}

/// Rows of MatMulNBits' codes, as a tensor of one of the standard's types.
struct Recoding {
  int64_t rows;
  int64_t bits;
  DType dtype;
  bool transposes;

  bool is_signed() const { return dtype == DType::kInt4 || dtype == DType::kInt8; }

  /// With no `codes`, all are the middle of the range.
  ConstantPtr of(const ConstantPtr& codes, int64_t columns) const {
    const auto recode = [*this, columns](std::span<const Tensor> sources, const TensorView& result) {
      auto* to = static_cast<uint8_t*>(result.data);
      std::fill_n(to, result.size_bytes(), 0);
      const int64_t width = bit_width(dtype);
      const int middle = 1 << (bits - 1);
      for (int64_t row = 0; row < rows; ++row) {
        const auto* from =
            sources.empty() ? nullptr : sources[0].elements<uint8_t>().data() + row * (sources[0].count() / rows);
        for (int64_t column = 0; column < columns; ++column) {
          const int code = (from != nullptr ? ops::get_code(from, column, bits) : middle) - (is_signed() ? middle : 0);
          ops::put_code(to, transposes ? column * rows + row : row * columns + column, width,
                        code & ((1 << width) - 1));
        }
      }
    };
    return Constant::computed(dtype, transposes ? Extents{columns, rows} : Extents{rows, columns},
                              codes ? std::vector{codes} : std::vector<ConstantPtr>(), recode);
  }
};

bool spell_as_qdq(Rewriter& b, const Node& node, const QdqSpelling& spelling) {
  const Graph& graph = b.source();
  const ConstantPtr weight = graph.constant(node.inputs[kWeight]);
  const ConstantPtr scales = graph.constant(node.inputs[kScales]);
  const ConstantPtr zeros = graph.constant(node.input(kZeroPoints));
  if (!weight || !scales || (node.input(kZeroPoints) != kNone && (!zeros || zeros->dtype() != DType::kUint8)))
    return false;
  if (node.input(kGroups) != kNone && !lists_blocks_in_order(graph, node)) return false;

  const int64_t rows = node.attributes.integer("N");
  const int64_t depth = node.attributes.integer("K");
  const int64_t bits = node.attributes.integer("bits");
  const int64_t block = node.attributes.integer("block_size");
  const bool nibbles = spelling.packs && bits <= 4;
  const DType dtype =
      spelling.is_signed ? (nibbles ? DType::kInt4 : DType::kInt8) : (nibbles ? DType::kUint4 : DType::kUint8);
  const Recoding recoding{rows, bits, dtype, !spelling.transposes};
  const int64_t blocks = ceil_div(depth, block);
  const ConstantPtr by_row = Constant::reshaped(scales, {rows, blocks});
  const std::string& name = graph[node.inputs[kWeight]].name;
  const bool has_zeros = zeros || !spelling.is_signed || spelling.always_has_zero_point;

  ValueId floats = b.op("DequantizeLinear",
                        {b.constant(recoding.of(weight, depth), name),
                         b.constant(recoding.transposes ? Constant::transposed(by_row) : by_row, name + ".scales"),
                         has_zeros ? b.constant(recoding.of(zeros, blocks), name + ".zero_points") : kNone},
                        {{"axis", recoding.transposes ? 0 : 1}, {"block_size", block}});
  if (spelling.transposes) floats = b.op("Transpose", {floats}, {{"perm", Integers{1, 0}}});
  const ValueId product = b.op("MatMul", {b.mapped(node.inputs[kX]), floats});
  b.replace(node.output(), node.input(kBias) == kNone ? product : b.op("Add", {product, b.mapped(node.inputs[kBias])}));
  return true;
}

}  // namespace

std::optional<Graph> nbits_to_qdq(const Graph& graph, const QdqSpelling& spelling) {
  return rewrite_if_any(graph, [&](Rewriter& b, const Node& node) {
    return node.is(ops::kMatMulNBits) && !spelling.excluded.contains(node.scope) && spell_as_qdq(b, node, spelling);
  });
}

Graph with_accuracy_level(const Graph& graph, int64_t level) {
  return rewrite(graph, [&](Rewriter& b, const Node& node) {
    if (!node.is(ops::kMatMulNBits) || node.attributes.integer("accuracy_level") != 0) return false;
    Attributes attributes = node.attributes;
    attributes.set("accuracy_level", level);
    b.replace(node.output(), b.op(node.op, b.mapped(node.inputs), attributes));
    return true;
  });
}

std::optional<Graph> remove_group_indices(const Graph& graph) {
  return rewrite_if_any(graph, [&](Rewriter& b, const Node& node) {
    if (!node.is(ops::kMatMulNBits) || !lists_blocks_in_order(graph, node)) return false;
    Values inputs = b.mapped(node.inputs);
    inputs[kGroups] = kNone;
    b.replace(node.output(), b.op(node.op, inputs, node.attributes));
    return true;
  });
}

std::optional<Graph> remove_qdq_pairs(const Graph& graph) {
  return rewrite_if_any(graph, [&](Rewriter& b, const Node& node) {
    const Node* rounding = node.is("DequantizeLinear") ? b.usage().producer(node.inputs[0], "QuantizeLinear") : nullptr;
    if (rounding == nullptr) return false;
    b.replace(node.output(), b.cast(b.mapped(rounding->inputs[0]), graph.type(node.output()).dtype));
    return true;
  });
}

std::optional<Graph> fold_dequantizations(const Graph& graph) {
  return rewrite_if_any(graph, [&](Rewriter& b, const Node& node) {
    const auto is_known = [&](ValueId input) { return input == kNone || graph.constant(input); };
    if (!node.is("DequantizeLinear") || !std::ranges::all_of(node.inputs, is_known)) return false;
    std::vector<ConstantPtr> sources(node.inputs.size());
    std::ranges::transform(node.inputs, sources.begin(), [&](ValueId input) { return graph.constant(input); });
    const auto dequantize = [node](std::span<const Tensor> operands, const TensorView& result) {
      std::copy_n(evaluate(node, {operands.begin(), operands.end()}).front().bytes(), result.size_bytes(),
                  result.bytes());
    };
    b.replace(node.output(), b.constant(Constant::computed(graph.type(node.output()).dtype, sources[0]->shape(),
                                                           sources, dequantize)));
    return true;
  });
}

Graph expose_quantized_output(const Graph& graph, const std::string& name) {
  const size_t chosen = output_position(graph, name);
  Rewriter b(graph);
  const Node* last = b.usage().producer(graph.body.outputs[chosen], "DequantizeLinear");
  if (last == nullptr) fail("the output '{}' does not come from a DequantizeLinear", name);
  b.apply(graph.body, [](Rewriter&, const Node&) { return false; });
  const std::string& own = graph[last->inputs[0]].name;
  for (size_t position = 0; position < graph.output_names.size(); ++position) {
    if (position == chosen) {
      b.output(own.empty() ? name + "_quantized" : own, b.mapped(last->inputs[0]));
    } else {
      b.output(graph.output_names[position], b.mapped(graph.body.outputs[position]));
    }
  }
  const auto as_vector = [&](ValueId value) { return b.type(value).rank() == 0 ? b.unsqueeze(value, {0}) : value; };
  const ValueId zero = last->input(2) != kNone ? b.mapped(last->inputs[2])
                                               : b.op("Expand", {b.scalar(0, graph.type(last->inputs[0]).dtype),
                                                                 b.op("Shape", {b.mapped(last->inputs[1])})});
  b.output(name + "_exposed_scale_output", as_vector(b.mapped(last->inputs[1])));
  b.output(name + "_exposed_zero_point_output", as_vector(zero));
  return b.finish();
}

}  // namespace burnish
