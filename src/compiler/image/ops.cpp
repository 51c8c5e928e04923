#include "compiler/image/ops.h"

#include "compiler/image/byte_convolution.h"
#include "ir/ops/support.h"
#include "runtime/cpu/group_norm.h"

namespace burnish::image_ops {
namespace {

const Operator& onnx_convolution(bool transposed) { return *find_operator(transposed ? "ConvTranspose" : "Conv"); }

Attributes joined(Attributes attributes, const Attributes& more) {
  for (const auto& [name, value] : more) attributes.set(name, value);
  return attributes;
}

/// Asks the rule of the channels-first operator, whose other inputs are in place.
Types infer_as(const Operator& definition, const Attributes& attributes, Types inputs) {
  if (inputs[0].rank() < 3) fail("expected an input of rank 3 or more, got {}", inputs[0]);
  Shape& input = *inputs[0].shape;
  std::rotate(input.begin() + 1, input.end() - 1, input.end());
  Shape output = definition.infer({attributes, inputs, {}, {}, 1})[0].dims();
  std::rotate(output.begin() + 1, output.begin() + 2, output.end());
  return {{inputs[0].dtype, output}};
}

TensorType weights_type(const Attributes& attributes, DType dtype = DType::kFloat32) {
  return {dtype, shape_of(Extents(attributes.integers("weights")))};
}

template <bool kTransposed>
Types infer_convolution(const TypeQuery& query) {
  Types outputs = infer_as(onnx_convolution(kTransposed), query.attributes,
                           {query.inputs[0], weights_type(query.attributes, query.inputs[0].dtype), query.inputs[2]});
  if (const TensorType& residual = query.inputs[3]; residual.present()) {
    ops::expect_rank(residual, outputs[0].rank());
    for (int64_t axis = 0; axis < residual.rank(); ++axis) {
      ops::expect_same_size(residual.dim(axis), outputs[0].dim(axis), "the residual's shape");
    }
  }
  return outputs;
}

Types infer_filter_packing(const TypeQuery& query) {
  const TensorType planned = weights_type(query.attributes);
  if (query.inputs[0].dims() != planned.dims()) fail("expected the weights {}, got {}", planned, query.inputs[0]);
  return {{DType::kFloat32, Shape{query.attributes.integer("count")}}};
}

Types infer_pool(const TypeQuery& query) {
  const bool global = query.attributes.integers("kernel_shape").empty();
  return infer_as(*find_operator(global ? "GlobalAveragePool" : "AveragePool"), query.attributes, {query.inputs[0]});
}

Types infer_group_norm(const TypeQuery& query) {
  return infer_as(*find_operator("GroupNorm"), query.attributes, {query.inputs[0], query.inputs[1], query.inputs[2]});
}

Operator define_convolution(bool transposed) {
  const Attributes own = with_epilogue({{"weights", Integers{}}, {"method", 0}}, {});
  return {.name = transposed ? "ImageConvTranspose" : "ImageConv",
          .min_inputs = 2,
          .max_inputs = 4,
          .attributes = joined(onnx_convolution(transposed).attributes, own),
          .infer = transposed ? infer_convolution<true> : infer_convolution<false>};
}

Operator define_filter_packing(bool transposed) {
  return {.name = "PackFilters",
          .attributes = joined(onnx_convolution(transposed).attributes, {{"weights", Integers{}}, {"count", 0}}),
          .infer = infer_filter_packing};
}

}  // namespace

const Operator& convolution(bool transposed) {
  static const std::array kDefinitions = {define_convolution(false), define_convolution(true)};
  return kDefinitions[transposed ? 1 : 0];
}

bool is_convolution(const Node& node) {
  return node.definition == &convolution(false) || node.definition == &convolution(true);
}

cpu::Epilogue epilogue_of(const Attributes& attributes) {
  return {static_cast<cpu::Epilogue::Function>(attributes.integer("activation")), attributes.real("slope"),
          attributes.real("low"), attributes.real("high"), attributes.integer("residual_last") != 0};
}

Attributes with_epilogue(Attributes attributes, const cpu::Epilogue& epilogue) {
  return joined(std::move(attributes), {{"activation", static_cast<int64_t>(epilogue.function)},
                                        {"slope", epilogue.slope},
                                        {"low", epilogue.low},
                                        {"high", epilogue.high},
                                        {"residual_last", epilogue.residual_last ? 1 : 0}});
}

const Operator& filter_packing(bool transposed) {
  static const std::array kDefinitions = {define_filter_packing(false), define_filter_packing(true)};
  return kDefinitions[transposed ? 1 : 0];
}

const Operator& pool() {
  static const Operator kDefinition = {.name = "ImagePool",
                                       .attributes = joined(find_operator("AveragePool")->attributes, {{"maximum", 0}}),
                                       .infer = infer_pool};
  return kDefinition;
}

const Operator& group_norm() {
  static const Operator kDefinition = {.name = "ImageGroupNorm",
                                       .min_inputs = 3,
                                       .max_inputs = 4,
                                       .attributes = joined(find_operator("GroupNorm")->attributes, {{"silu", 0}}),
                                       .infer = infer_group_norm};
  return kDefinition;
}

}  // namespace burnish::image_ops

namespace burnish {

std::unique_ptr<Kernel> make_image_kernel(const Graph& graph, const Node& node, Isa isa) {
  const cpu::ImageRoutines& routines = cpu::image_routines_for(isa);
  const Attributes& attributes = node.attributes;
  const auto filters = [&] { return cpu::FilterLayout(attributes, Extents(attributes.integers("weights")), routines); };
  if (image_ops::is_convolution(node)) {
    return cpu::make_convolution(routines, filters(), image_ops::epilogue_of(attributes),
                                 static_cast<cpu::ConvolutionMethod>(attributes.integer("method")));
  }
  if (node.is("PackFilters")) return cpu::make_filter_packing(filters());
  if (node.is("ImagePool")) return cpu::make_image_pool(routines, attributes);
  if (node.is("ImageGroupNorm")) {
    return cpu::make_image_group_norm(isa, attributes.integer("groups"), attributes.real("epsilon"),
                                      attributes.integer("silu") != 0);
  }
  const bool resizes_floats = node.is("Resize") && graph.type(node.inputs[0]).dtype == DType::kFloat32;
  return resizes_floats ? cpu::make_resize(routines, attributes) : make_patches_kernel(node);
}

}  // namespace burnish
