#include "compiler/image/channels_last.h"

#include <ranges>
#include <unordered_set>

#include "compiler/image/carriers.h"
#include "compiler/image/ops.h"

namespace burnish {
namespace {

bool is_global_pool(const Node& node) { return node.is("GlobalAveragePool") || node.is("GlobalMaxPool"); }

bool makes_channels_last(const Node& node) {
  if (!node.is("Transpose")) return false;
  const Integers& order = node.attributes.integers("perm");
  return order.size() >= 3 && order == to_channels_last(std::ssize(order));
}

class Layout {
 public:
  using HasKernel = FunctionRef<bool(const Graph&, const Node&)>;

  Layout(Rewriter& b, HasKernel has_kernel) : graph_(b.source()), has_kernel_(has_kernel), b_(b), transposer_(b) {
    note_wanted(graph_.body);
  }

  Graph run(FunctionRef<ValueId(const Node&, ValueId)> lower) {
    return b_.sweep([&](Rewriter&, const Node& node) {
      if (has_kernel_(graph_, node)) {
        const int64_t rank = graph_.type(node.output()).rank();
        const ValueId x = transposer_.transposed(b_.mapped(node.inputs[0]), to_channels_last(rank));
        b_.replace(node, {transposer_.transposed(lower(node, x), to_channels_first(rank))});
        return true;
      }
      if (node.is("Transpose")) return merge_transpose(node);
      if (node.is("Shape")) return measure_original(node);
      return carry_layout(b_, transposer_, node, is_wanted(node));
    });
  }

 private:
  bool is_wanted(const Node& node) const {
    return std::ranges::any_of(node.outputs, [&](ValueId output) { return wanted_.contains(output); });
  }

  // A value is wanted channels-last if it leads to a convolution, a pool or a Transpose to that layout, through nodes
  // that can carry it.
  void note_wanted(const Block& block) {
    for (const Node& node : std::views::reverse(block.nodes)) {
      for (const Block& inner : node.blocks) note_wanted(inner);
      if (has_kernel_(graph_, node) || makes_channels_last(node)) wanted_.insert(node.inputs[0]);
      if (is_wanted(node) && may_carry_layout(node)) wanted_.insert(node.inputs.begin(), node.inputs.end());
    }
  }

  bool merge_transpose(const Node& node) {
    const Integers& order = node.attributes.integers("perm");
    if (order.size() < 3 || !graph_.type(node.output()).shape || graph_.constant(node.inputs[0])) return false;
    b_.replace(node, {transposer_.transposed(b_.mapped(node.inputs[0]), order, true)});
    return true;
  }

  // A Shape must not be what keeps a copy alive.
  bool measure_original(const Node& node) {
    const Transposer::Transposition* known = transposer_.find(b_.mapped(node.inputs[0]));
    if (known == nullptr) return false;
    const int64_t rank = std::ssize(known->order);
    const auto bound = [&](std::string_view name) {
      const int64_t axis = std::clamp(node.attributes.integer(name), -rank, rank);
      return known->order.begin() + (axis < 0 ? axis + rank : axis);
    };
    const Integers axes(bound("start"), std::max(bound("start"), bound("end")));
    b_.replace(node, {b_.op("Gather", {b_.op("Shape", {known->original}), b_.integers(axes)})});
    return true;
  }

  const Graph& graph_;
  HasKernel has_kernel_;
  Rewriter& b_;
  Transposer transposer_;
  std::unordered_set<ValueId> wanted_;
};

}  // namespace

bool moves_window(const Graph& graph, const Node& node) {
  if (!is_onnx_convolution(node) && !is_global_pool(node) && !node.is("MaxPool") && !node.is("AveragePool"))
    return false;
  // Without a shape, the operator's rule has not accepted the inputs.
  const TensorType& result = graph.type(node.output());
  if (!result.shape || node.outputs.size() > 1) return false;
  if (is_global_pool(node)) return result.rank() > 2;
  if (result.rank() > 4) return false;
  if (!is_onnx_convolution(node)) return true;
  const TensorType& weights = graph.type(node.inputs[1]);
  return weights.shape && element_count(*weights.shape).value().value_or(0) > 0;
}

ValueId pool_channels_last(Builder& b, const Node& node, ValueId x) {
  Attributes attributes = node.attributes;
  attributes.erase("storage_order");
  attributes.set("maximum", node.op.ends_with("MaxPool") ? 1 : 0);
  return b.node(image_ops::pool(), {x}, attributes)[0];
}

Graph with_channels_last(Rewriter& b, FunctionRef<bool(const Graph&, const Node&)> has_kernel,
                         FunctionRef<ValueId(const Node&, ValueId x)> lower) {
  return Layout(b, has_kernel).run(lower);
}

}  // namespace burnish
