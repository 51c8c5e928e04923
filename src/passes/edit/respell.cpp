#include "passes/edit/respell.h"

#include <algorithm>
#include <cmath>

#include "ir/ops/device_copies.h"
#include "ir/rewriter.h"

namespace burnish {
namespace {

constexpr ValueId kNone = ValueId::kNone;

bool as_gemm(Rewriter& b, const Node& product, ValueId bias, const Node& sum) {
  const Graph& graph = b.source();
  const TensorType& x = graph.type(product.inputs[0]);
  const ConstantPtr weight = graph.constant(product.inputs[1]);
  if (!weight || weight->shape().rank() != 2 || !is_floating(x.dtype) || !x.shape || x.rank() < 2) return false;
  if (!graph.constant(bias) || graph.constant(bias)->shape() != Extents{weight->columns()}) return false;
  const ValueId input = b.mapped(product.inputs[0]);
  const ValueId rows = x.rank() == 2 ? input : b.op("Reshape", {input, b.integers({-1, weight->rows()})});
  b.set_scope(product.scope);
  ValueId result = b.op("Gemm", {rows, b.mapped(product.inputs[1]), b.mapped(bias)});
  b.set_scope(sum.scope);
  if (x.rank() > 2) {
    const auto extents = extents_of(graph.type(sum.output()).shape.value_or(Shape{Dim::unknown()}));
    const ValueId leading = b.op("Slice", {b.op("Shape", {input}), b.integers({0}), b.integers({-1})});
    const ValueId shape = extents ? b.integers({extents->begin(), extents->end()})
                                  : b.op("Concat", {leading, b.integers({weight->columns()})}, {{"axis", 0}});
    result = b.op("Reshape", {result, shape});
  }
  b.replace(sum.output(), result);
  return true;
}

ValueId transposed(Rewriter& b, ValueId matrix) {
  const ConstantPtr constant = b.source().constant(matrix);
  if (constant && b.usage().use_count(matrix) == 1)
    return b.constant(Constant::transposed(constant), b.source()[matrix].name);
  return b.op("Transpose", {b.mapped(matrix)}, {{"perm", Integers{1, 0}}});
}

ValueId times(Builder& b, ValueId x, double factor) {
  return factor == 1 ? x : b.op("Mul", {x, b.scalar(factor, b.type(x).dtype)});
}

// A pure function of a constant's elements, in its own type.
ConstantPtr mapped_elements(const ConstantPtr& constant, FunctionRef<float(float)> function) {
  const Tensor floats = Tensor::cast_of(constant->materialize(), DType::kFloat32);
  for (float& element : floats.elements<float>()) element = function(element);
  return Constant::of(Tensor::cast_of(floats, constant->dtype()));
}

}  // namespace

std::optional<Graph> matmul_add_to_gemm(const Graph& graph) {
  return rewrite_if_any(graph, [](Rewriter& b, const Node& node) {
    if (!node.is("Add")) return false;
    return std::ranges::any_of(std::array{0, 1}, [&](int side) {
      const Node* product = b.usage().sole_producer(node.inputs[side], "MatMul");
      return product != nullptr && as_gemm(b, *product, node.inputs[1 - side], node);
    });
  });
}

std::optional<Graph> gemm_to_matmul_add(const Graph& graph) {
  return rewrite_if_any(graph, [](Rewriter& b, const Node& node) {
    if (!node.is("Gemm")) return false;
    const auto operand = [&](size_t position, const char* flag) {
      return node.attributes.integer(flag) != 0 ? transposed(b, node.inputs[position])
                                                : b.mapped(node.inputs[position]);
    };
    ValueId result =
        times(b, b.op("MatMul", {operand(0, "transA"), operand(1, "transB")}), node.attributes.real("alpha"));
    if (node.input(2) != kNone && node.attributes.real("beta") != 0) {
      result = b.op("Add", {result, times(b, b.mapped(node.inputs[2]), node.attributes.real("beta"))});
    }
    b.replace(node.output(), result);
    return true;
  });
}

std::optional<Graph> reciprocal_mul_to_div(const Graph& graph) {
  return rewrite_if_any(graph, [](Rewriter& b, const Node& node) {
    if (!node.is("Mul")) return false;
    for (const size_t side : {1, 0}) {
      const Node* reciprocal = b.usage().producer(node.inputs[side], "Reciprocal");
      if (reciprocal == nullptr) continue;
      b.replace(node.output(), b.op("Div", {b.mapped(node.inputs[1 - side]), b.mapped(reciprocal->inputs[0])}));
      return true;
    }
    return false;
  });
}

std::optional<Graph> rms_norm_to_l2_norm(const Graph& graph) {
  return rewrite_if_any(graph, [&](Rewriter& b, const Node& node) {
    constexpr size_t kSum = 3;
    const bool skips = node.is("com.microsoft.SkipSimplifiedLayerNormalization");
    if (!skips && !node.is("SimplifiedLayerNormalization")) return false;
    const ValueId scale = node.input(skips ? 2 : 1);
    const ConstantPtr weight = graph.constant(scale);
    if (!weight || weight->shape().rank() != 1) return false;
    for (size_t position = 1; position < std::min(node.outputs.size(), kSum); ++position) {
      if (node.outputs[position] != kNone && b.usage().use_count(node.outputs[position]) > 0) return false;
    }
    ValueId x = b.mapped(node.inputs[0]);
    for (const size_t term : {1, 3}) {
      if (skips && node.input(term) != kNone) x = b.op("Add", {x, b.mapped(node.inputs[term])});
    }
    const float root = std::sqrt(static_cast<float>(weight->rows()));
    const ValueId factors =
        b.constant(mapped_elements(weight, [&](float each) { return each * root; }), graph[scale].name);
    b.replace(node.output(), b.op("Mul", {b.op("LpNormalization", {x}), factors}));
    if (node.outputs.size() > kSum) b.replace(node.outputs[kSum], x);
    return true;
  });
}

std::optional<Graph> replace_mask_fills(const Graph& graph, float threshold, float replacement) {
  const auto replaced = [&](const ConstantPtr& constant) -> ConstantPtr {
    if (!constant || !is_floating(constant->dtype()) || bit_width(constant->dtype()) > 32) return nullptr;
    bool any = false;
    const ConstantPtr result = mapped_elements(constant, [&](float each) {
      any = any || each < threshold;
      return each < threshold ? replacement : each;
    });
    return any ? result : nullptr;
  };
  return rewrite_if_any(graph, [&](Rewriter& b, const Node& node) {
    if (node.definition == nullptr || !node.blocks.empty()) return false;
    Values inputs = b.mapped(node.inputs);
    Attributes attributes = node.attributes;
    // Others hold weights, or compare with the fill.
    if (node.is("Add") || node.is("Mul") || node.is("Expand") || node.is("Where")) {
      for (size_t position = 0; position < inputs.size(); ++position) {
        if (ConstantPtr fill = replaced(graph.constant(node.inputs[position])))
          inputs[position] = b.constant(std::move(fill));
      }
    }
    if (ConstantPtr fill = node.is("ConstantOfShape") ? replaced(attributes.tensor("value")) : nullptr)
      attributes.set("value", fill);
    if (const auto* fill = std::get_if<float>(attributes.find("mask_filter_value"));
        fill != nullptr && *fill < threshold) {
      attributes.set("mask_filter_value", replacement);
    }
    if (inputs == b.mapped(node.inputs) && std::ranges::equal(attributes, node.attributes)) return false;
    b.replace(node, b.node(*node.definition, inputs, attributes, {}, node.outputs.size()));
    return true;
  });
}

std::optional<Graph> remove_device_copies(const Graph& graph) {
  return rewrite_if_any(graph, [](Rewriter& b, const Node& node) {
    if (!ops::is_device_copy(node)) return false;
    b.replace(node.output(), b.mapped(node.inputs[0]));
    return true;
  });
}

}  // namespace burnish
