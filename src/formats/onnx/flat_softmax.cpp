#include "formats/onnx/flat_softmax.h"

#include <algorithm>

namespace burnish::onnx {
namespace {

constexpr int64_t kOpsetOfOneAxis = 13;

bool is_softmax(std::string_view op) { return op == "Softmax" || op == "LogSoftmax" || op == "Hardmax"; }

class Restorer {
 public:
  explicit Restorer(const Graph& graph) : graph_(graph), producers_(graph.values.size()) {}

  void restore(Block& block) {
    for (Node& node : block.nodes) {
      for (Block& inner : node.blocks) restore(inner);
      if (node.is("Reshape")) restore(node);
      if (node.definition != nullptr && node.output() != ValueId::kNone) producers_[index_of(node.output())] = &node;
    }
  }

 private:
  const Node* producer(ValueId value) const { return producers_[index_of(value)]; }

  bool gives_shape_of(const Node& reshape, ValueId value) const {
    const TensorType& wanted = graph_.type(value);
    if (wanted.shape && wanted.shape == graph_.type(reshape.output()).shape) return true;
    const Node* shape = producer(reshape.input(1));
    return shape != nullptr && shape->is("Shape") && shape->input(0) == value &&
           shape->attributes == shape->definition->attributes;
  }

  void restore(Node& reshape) const {
    const Node* softmax = producer(reshape.input(0));
    if (softmax == nullptr || !is_softmax(softmax->op)) return;
    const Node* flatten = producer(softmax->input(0));
    const int64_t axis = softmax->attributes.integer("axis");
    if (flatten == nullptr || !flatten->is("Flatten") || (axis != 1 && axis != -1)) return;
    const ValueId source = flatten->input(0);
    const int64_t first_axis = flatten->attributes.integer("axis");
    const auto& shape = graph_.type(source).shape;
    if (!gives_shape_of(reshape, source) || (shape && first_axis >= std::ssize(*shape))) return;
    reshape = {.op = softmax->op,
               .scope = softmax->scope,
               .inputs = {source},
               .outputs = reshape.outputs,
               .attributes = {{"axis", first_axis}}};
  }

  const Graph& graph_;
  std::vector<const Node*> producers_;
};

}  // namespace

bool is_flat_softmax(const Node& node, int64_t opset) {
  const auto is_axis = [](const Attribute& attribute) { return attribute.name == "axis"; };
  return opset < kOpsetOfOneAxis && node.domain.empty() && is_softmax(node.op) && node.inputs.size() == 1 &&
         node.outputs.size() == 1 && std::ranges::all_of(node.attributes, is_axis);
}

ValueId add_flat_softmax(Builder& builder, const Node& node) {
  const ValueId input = node.inputs.front();
  const int64_t axis = node.attributes.find("axis") != nullptr ? node.attributes.integer("axis") : 1;
  const TensorType type = builder.type(input);
  if (type.shape) normalize_axis(axis, type.rank());
  const ValueId rows = builder.op(node.op, {builder.op("Flatten", {input}, {{"axis", axis}})}, {{"axis", -1}});
  // Without allowzero, an empty axis would take its size from the rows.
  return builder.op("Reshape", {rows, builder.op("Shape", {input})}, {{"allowzero", 1}});
}

void restore_flat_softmaxes(Graph& graph, int64_t opset) {
  if (opset < kOpsetOfOneAxis) Restorer(graph).restore(graph.body);
}

}  // namespace burnish::onnx
