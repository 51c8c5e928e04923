#include "formats/onnx/node_reader.h"

#include "base/error.h"
#include "formats/onnx/flat_softmax.h"
#include "formats/onnx/forms.h"
#include "formats/onnx/standard.h"

namespace burnish::onnx {
namespace {

bool has_its_blocks(const Node& node) {
  std::string names;
  for (const Block& block : node.blocks) names += block.name + ' ';
  if (node.definition->run_blocks == nullptr) return names.empty();
  return names == (node.op == "If" ? "then_branch else_branch " : "body ");
}

std::optional<Values> add_converted(Builder& builder, const Node& spelled, int64_t opset) {
  const auto add_constant = [&](const ConstantPtr& constant) { return builder.constant(constant); };
  Node node = spelled;
  if (!to_newest_form({node, opset, builder.graph(), add_constant})) {
    if (is_flat_softmax(spelled, opset)) return Values{add_flat_softmax(builder, spelled)};
    return std::nullopt;
  }
  node.definition = definition_of({node.domain, node.op});
  if (node.definition == nullptr || !has_its_blocks(node)) return std::nullopt;
  // What could not be written back for this opset was not valid in it, or is not converted exactly.
  Node again{node.definition, node.domain, node.op, "", node.inputs, node.outputs, node.attributes};
  if (to_form_of_opset({again, opset, builder.graph(), add_constant}) != opset || again.op != spelled.op) {
    return std::nullopt;
  }
  return builder.node(*node.definition, std::move(node.inputs), node.attributes, std::move(node.blocks),
                      node.outputs.size());
}

TensorType without_shape(const TensorType& operand, const TensorType& declared) {
  const bool known = operand.present() && operand.dtype != DType::kOpaque;
  return known ? TensorType{operand.dtype} : declared;
}

void derive_scan_inputs(const Graph& graph, const Node& node, Types& types) {
  const auto* count = std::get_if<int64_t>(node.attributes.find("num_scan_inputs"));
  const auto* axes = std::get_if<Integers>(node.attributes.find("scan_input_axes"));
  if (count == nullptr || *count < 1 || *count > std::ssize(types)) return;
  const size_t carried = types.size() - *count;
  for (size_t position = 0; position < types.size(); ++position) {
    const TensorType& operand = graph.type(node.inputs[position]);
    types[position] = without_shape(operand, types[position]);
    if (position < carried || !operand.shape) continue;
    const int64_t axis = axes != nullptr && position - carried < axes->size() ? (*axes)[position - carried] : 0;
    if (axis < -operand.rank() || axis >= operand.rank()) continue;
    Shape& slice = types[position].shape.emplace(*operand.shape);
    slice.erase(slice.begin() + normalize_axis(axis, operand.rank()));
  }
}

}  // namespace

std::optional<Values> add_known_node(Builder& builder, const Node& spelled, int64_t opset) {
  if (spelled.outputs.empty()) return std::nullopt;
  try {
    return add_converted(builder, spelled, opset);
  } catch (const Error&) {
    return std::nullopt;
  }
}

Types types_of_block_inputs(const Graph& graph, const Node& node, Types declared) {
  if (declared.size() != node.inputs.size()) return declared;
  if (node.op == "Scan") derive_scan_inputs(graph, node, declared);
  if (node.op != "Loop" || declared.size() < 2) return declared;
  declared[0] = {DType::kInt64, Shape{}};
  declared[1] = {DType::kBool, Shape{}};
  for (size_t position = 2; position < declared.size(); ++position) {
    declared[position] = without_shape(graph.type(node.inputs[position]), declared[position]);
  }
  return declared;
}

}  // namespace burnish::onnx
