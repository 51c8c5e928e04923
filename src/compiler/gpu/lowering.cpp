#include "compiler/gpu/lowering.h"

#include <algorithm>

#include "compiler/elementwise_fusion.h"
#include "compiler/gpu/ops.h"
#include "compiler/image/lowering.h"
#include "compiler/image/ops.h"
#include "compiler/norm_operands.h"
#include "compiler/unread_rows.h"
#include "passes/decompose.h"
#include "passes/fold_transposes.h"
#include "passes/widen_floats.h"
#include "runtime/gpu/attention.h"
#include "runtime/gpu/reductions.h"

namespace burnish {
namespace {

bool has_values_of(const Graph& graph, DType dtype) {
  return std::ranges::any_of(graph.values,
                             [&](const Value& value) { return value.type.dtype == dtype && !value.constant; });
}

// Its scores and its mask's fill would not fit in float16.
bool widen_attention_with_no_kernel(Rewriter& b, const Node& node) {
  const Graph& graph = b.source();
  if (!node.is("Attention") || graph.type(node.output()).dtype != DType::kFloat16 || gpu_implements(graph, node))
    return false;
  Values inputs = b.mapped(node.inputs);
  for (ValueId& input : inputs) {
    if (b.type(input).dtype == DType::kFloat16) input = b.cast(input, DType::kFloat32);
  }
  b.replace(node, {b.cast(b.op("Attention", inputs, node.attributes), DType::kFloat16)});
  return true;
}

Graph with_kernels_only(const Graph& graph) {
  const auto is_attention_or_implemented = [](const Graph& whole, const Node& node) {
    return node.is("Attention") || gpu_implements(whole, node);
  };
  const Graph supported =
      decompose(has_values_of(graph, DType::kBFloat16) ? widen_floats(graph) : graph, is_attention_or_implemented);
  return decompose(rewrite(supported, &widen_attention_with_no_kernel), &gpu_implements);
}

bool is_norm(const Node& node) { return node.is("LayerNorm") || node.is("RMSNorm"); }

// A norm is first built on its own, and then left unused by the one that takes in the Cast after it.
bool lower_norm(Rewriter& b, const Node& node) {
  const Node* before = node.is("Cast") ? b.usage().producer(node.inputs[0]) : nullptr;
  const Node* norm = before != nullptr ? b.usage().sole_producer(node.inputs[0], before->op) : &node;
  const DType result = b.source().type(node.output()).dtype;
  if (norm == nullptr || !is_norm(*norm) || !gpu::is_device_float(result)) return false;
  const Values inputs = norm_operands(b, *norm, gpu::kMostNormTerms, [](const Node&) { return true; });
  b.replace(node, b.node(gpu_ops::norm(), inputs,
                         {{"epsilon", norm->attributes.real("epsilon")}, {"to", static_cast<int64_t>(result)}}));
  return true;
}

bool takes_epilogue(const Node& node) {
  return node.definition == &gpu_ops::product() || image_ops::is_convolution(node);
}

}  // namespace

bool gpu_implements(const Graph& graph, const Node& node) {
  const auto type = [&](size_t input) -> const TensorType& { return graph.type(node.input(input)); };
  const auto has_shape = [&](ValueId value) { return value == ValueId::kNone || graph.type(value).shape; };
  // Without a shape, the operator's rule has not accepted the inputs.
  if (!gpu::is_device_float(type(0).dtype) || !has_shape(node.output()) || !std::ranges::all_of(node.inputs, has_shape))
    return false;
  if (is_norm(node)) {
    const int64_t width = type(0).dim(-1).value().value_or(0);
    return width > 0 && width <= gpu::kWidestNorm && type(1).dim(0) == width &&
           (!type(2).present() || type(2).dim(0) == width);
  }
  if (node.is("Attention")) {
    const ops::HeadSizes sizes = ops::head_sizes(node.attributes, type(0), type(1), type(2));
    const auto [least, most] = std::minmax(sizes.key_size, sizes.value_size);
    return least > 0 && most <= gpu::kLargestHead;
  }
  return node.is("Linear") || node.is("Gelu") || node.is("Silu") || (node.is("GroupNorm") && type(0).rank() > 2);
}

Graph lower_for_gpu(const Graph& graph) {
  for_each_node(graph.body, [](const Node& node) {
    if (node.definition == nullptr) fail("the engine does not implement the operator {}", node);
  });
  const Graph supported = skip_unread_rows(fold_transposes(with_kernels_only(graph)));
  const Graph fused = fuse_epilogues(lower_gpu_images(lower_gpu_products(supported)), &takes_epilogue);
  return fuse_elementwise(rewrite(fused, &lower_norm), true, true);
}

}  // namespace burnish
