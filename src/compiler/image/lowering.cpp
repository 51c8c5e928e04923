#include "compiler/image/lowering.h"

#include <map>

#include "compiler/image/byte_convolution.h"
#include "compiler/image/channels_last.h"
#include "compiler/image/ops.h"

namespace burnish {
namespace {

bool has_image_kernel(const Graph& graph, const Node& node) {
  return is_byte_convolution(graph, node) ||
         (moves_window(graph, node) && graph.type(node.output()).dtype == DType::kFloat32);
}

Extents weights_shape(const Graph& graph, const Node& convolution) {
  return extents_of(graph.type(convolution.inputs[1]).dims()).value_or(Extents());
}

// With one tap and whole panels, the filters' own layout is a GEMM's.
bool is_pointwise(const cpu::FilterLayout& filters, const cpu::ImageRoutines& routines) {
  return filters.taps().size() == 1 && filters.groups() == 1 && !filters.window().transposed() &&
         filters.outputs() % routines.panel_width == 0;
}

class ImageLowering {
 public:
  ImageLowering(Rewriter& b, Isa isa, bool fuse)
      : graph_(b.source()), routines_(cpu::image_routines_for(isa)), fuse_(fuse), b_(b) {}

  ValueId lower(const Node& node, ValueId x) {
    if (node.is("ConvInteger")) return convolve_integers(node, x);
    return is_onnx_convolution(node) ? convolve(node, x) : pool_channels_last(b_, node, x);
  }

 private:
  ValueId convolve(const Node& node, ValueId x) {
    const Extents shape = weights_shape(graph_, node);
    Attributes attributes = node.attributes;
    attributes.set("weights", Integers(shape.begin(), shape.end()));
    const cpu::FilterLayout filters(attributes, shape, routines_);
    using enum cpu::ConvolutionMethod;
    const bool may_transform = fuse_ && graph_.constant(node.inputs[1]);
    const auto method = !may_transform ? kDirect : cpu::should_stream(filters) ? kStreamed : kFastest;
    const ValueId weights = may_transform && (method == kStreamed || is_pointwise(filters, routines_))
                                ? weights_in_panels(node)
                                : packed_weights(node, attributes, filters);
    attributes.set("method", static_cast<int64_t>(method));
    return b_.node(image_ops::convolution(node.is("ConvTranspose")), {x, weights, b_.mapped(node.input(2))},
                   attributes)[0];
  }

  ValueId convolve_integers(const Node& node, ValueId x) {
    const ConstantPtr weights = graph_.constant(node.inputs[1]);
    ConstantPtr& columns = packed_[{weights, {}}];
    if (!columns) columns = filters_as_columns(weights);
    return convolve_bytes(b_, node.attributes, weights->shape(),
                          {x, b_.constant(columns), b_.mapped(node.input(2)), b_.mapped(node.input(3))});
  }

  ValueId weights_in_panels(const Node& node) {
    const ConstantPtr weights = graph_.constant(node.inputs[1]);
    ConstantPtr& panels = in_panels_[weights];
    if (!panels) panels = Constant::packed(weights, routines_.panel_width);
    return b_.constant(panels);
  }

  ValueId packed_weights(const Node& node, Attributes attributes, const cpu::FilterLayout& filters) {
    const bool transposed = filters.window().transposed();
    const ConstantPtr weights = graph_.constant(node.inputs[1]);
    if (!weights) {
      attributes.set("count", filters.packed_count());
      return b_.node(image_ops::filter_packing(transposed), {b_.mapped(node.inputs[1])}, attributes)[0];
    }
    Integers order = {filters.groups()};
    for (int axis = 0; transposed && axis < filters.window().rank(); ++axis) {
      order.insert(order.end(), {filters.window()[axis].stride, filters.window()[axis].dilation});
    }
    ConstantPtr& packed = packed_[{weights, order}];
    const auto pack = [filters](std::span<const Tensor> sources, const TensorView& result) {
      for (const auto& panel : filters.panels()) {
        filters.pack(sources[0].elements<float>().data(), panel, result.elements<float>().data());
      }
    };
    if (!packed) packed = Constant::computed(DType::kFloat32, {filters.packed_count()}, {weights}, pack);
    return b_.constant(packed);
  }

  const Graph& graph_;
  const cpu::ImageRoutines& routines_;
  bool fuse_;
  Rewriter& b_;
  /// By the weights, and the settings that their packed order depends on.
  std::map<std::pair<ConstantPtr, Integers>, ConstantPtr> packed_;
  std::map<ConstantPtr, ConstantPtr> in_panels_;
};

}  // namespace

Graph lower_images(const Graph& graph, Isa isa, bool fuse) {
  bool has_images = false;
  bool has_norms = false;
  for_each_node(graph.body, [&](const Node& node) {
    has_images = has_images || has_image_kernel(graph, node);
    has_norms = has_norms || node.is("GroupNorm");
  });
  if (!has_images) return graph;
  Rewriter b(graph);
  ImageLowering lowering(b, isa, fuse);
  const Graph lowered =
      with_channels_last(b, &has_image_kernel, [&](const Node& node, ValueId x) { return lowering.lower(node, x); });
  return fuse ? fuse_epilogues(has_norms ? fuse_group_norms(lowered) : lowered, &image_ops::is_convolution) : lowered;
}

bool convolves_panels(const Graph& graph, const Node& node, Isa isa) {
  if (!node.is("Conv") || !has_image_kernel(graph, node) || !graph.constant(node.inputs[1])) return false;
  const cpu::ImageRoutines& routines = cpu::image_routines_for(isa);
  const cpu::FilterLayout filters(node.attributes, weights_shape(graph, node), routines);
  return cpu::should_stream(filters) || is_pointwise(filters, routines);
}

}  // namespace burnish
