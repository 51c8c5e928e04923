#include "formats/onnx/proto.h"

#include "base/error.h"
#include "formats/onnx/decoder.h"
#include "formats/onnx/fields.h"

namespace burnish::onnx {
namespace {

void parse_graph(std::string_view bytes, int depth, GraphProto& graph);

std::optional<std::string_view> find_field(std::string_view message, int number) {
  std::optional<std::string_view> found;
  for_each_field(message, [&](const Field& field) {
    if (field.number == number) found = field.bytes();
  });
  return found;
}

std::string_view parse_domain(const Field& field) { return field.bytes() == "ai.onnx" ? "" : field.bytes(); }

void parse_opset(std::string_view bytes, Opsets& opsets) {
  std::string_view domain;
  int64_t version = 0;
  for_each_field(bytes, [&](const Field& field) {
    if (field.number == opset_field::kDomain) domain = parse_domain(field);
    if (field.number == opset_field::kVersion) version = field.integer();
  });
  opsets[std::string(domain)] = version;
}

ValueInfoProto parse_value_info(std::string_view bytes) {
  ValueInfoProto info;
  for_each_field(bytes, [&](const Field& field) {
    switch (field.number) {
      case value_info_field::kName: info.name = field.bytes(); break;
      case value_info_field::kType: info.type = field.bytes(); break;
      default: info.others += field.whole;
    }
  });
  return info;
}

AttributeProto parse_attribute(std::string_view bytes, int depth) {
  using namespace attribute_field;
  AttributeProto attribute{.bytes = bytes};
  int filled = 0;
  for_each_field(bytes, [&](const Field& field) {
    if (field.number >= kFloat && field.number <= kGraphs) filled = type_stored_in(field.number);
    switch (field.number) {
      case kName: attribute.name = field.bytes(); break;
      case kReference: attribute.reference = field.bytes(); break;
      case kType: attribute.type = field.integer(); break;
      case kGraph:
      case kGraphs: parse_graph(field.bytes(), depth + 1, attribute.graphs.emplace_back()); break;
      default: break;
    }
  });
  if (attribute.name.empty()) fail("an attribute has no name");
  if (attribute.type == 0) attribute.type = filled;
  return attribute;
}

NodeProto parse_node(std::string_view bytes, int depth) {
  using namespace node_field;
  NodeProto node;
  for_each_field(bytes, [&](const Field& field) {
    switch (field.number) {
      case kInput: node.inputs.push_back(field.bytes()); break;
      case kOutput: node.outputs.push_back(field.bytes()); break;
      case kName: node.name = field.bytes(); break;
      case kOpType: node.op = field.bytes(); break;
      case kDomain: node.domain = parse_domain(field); break;
      case kAttribute: node.attributes.push_back(parse_attribute(field.bytes(), depth)); break;
      case kOverload: node.overload = field.bytes(); [[fallthrough]];
      default: node.others += field.whole;
    }
  });
  if (node.op.empty()) fail("the node '{}' has no operator", node.name);
  return node;
}

GraphProto::Initializer parse_initializer(std::string_view bytes, bool sparse) {
  const std::string_view named = sparse ? find_field(bytes, sparse_field::kValues).value_or("") : bytes;
  return {find_field(named, tensor_field::kName).value_or(""), bytes, sparse};
}

void parse_graph(std::string_view bytes, int depth, GraphProto& graph) {
  using namespace graph_field;
  if (depth > kMaxNesting) fail("its subgraphs are nested more than {} deep", kMaxNesting);
  for_each_field(bytes, [&](const Field& field) {
    switch (field.number) {
      case kNode: graph.nodes.push_back(parse_node(field.bytes(), depth)); break;
      case kName: graph.name = field.bytes(); break;
      case kInitializer: graph.initializers.push_back(parse_initializer(field.bytes(), false)); break;
      case kSparseInitializer: graph.initializers.push_back(parse_initializer(field.bytes(), true)); break;
      case kInput: graph.inputs.push_back(parse_value_info(field.bytes())); break;
      case kOutput: graph.outputs.push_back(parse_value_info(field.bytes())); break;
      case kValueInfo: graph.value_info.push_back(parse_value_info(field.bytes())); break;
      default: graph.others += field.whole;
    }
  });
}

void parse_function(std::string_view bytes, ModelProto& model) {
  using namespace function_field;
  FunctionProto function;
  GraphProto& body = function.body;
  std::string_view domain;
  std::string_view overload;
  for_each_field(bytes, [&](const Field& field) {
    switch (field.number) {
      case kName: body.name = field.bytes(); break;
      case kDomain: domain = parse_domain(field); break;
      case kOverload: overload = field.bytes(); break;
      case kInput: body.inputs.push_back({field.bytes()}); break;
      case kOutput: body.outputs.push_back({field.bytes()}); break;
      case kNode: body.nodes.push_back(parse_node(field.bytes(), 0)); break;
      case kValueInfo: body.value_info.push_back(parse_value_info(field.bytes())); break;
      case kDefault: function.defaults.push_back(parse_attribute(field.bytes(), 0)); break;
      case kOpsetImport: parse_opset(field.bytes(), function.opsets); break;
      default: break;
    }
  });
  const std::string_view name = body.name;
  if (!model.functions.try_emplace({domain, name, overload}, std::move(function)).second) {
    fail("the function '{}' is defined twice", name);
  }
}

Dim parse_dimension(std::string_view bytes) {
  Dim dim = Dim::unknown();
  for_each_field(bytes, [&](const Field& field) {
    // Some exporters write -1 for a free axis.
    if (field.number == dimension_field::kValue && field.integer() >= 0) dim = field.integer();
    if (field.number == dimension_field::kParam && !field.bytes().empty()) {
      dim = Dim::symbol(std::string(field.bytes()));
    }
  });
  return dim;
}

}  // namespace

ModelProto parse_model(std::string_view bytes) {
  using namespace model_field;
  ModelProto model;
  bool has_graph = false;
  for_each_field(bytes, [&](const Field& field) {
    switch (field.number) {
      case kIrVersion: model.ir_version = field.integer(); break;
      case kOpsetImport: parse_opset(field.bytes(), model.opsets); break;
      case kFunction: parse_function(field.bytes(), model); break;
      case kTrainingInfo: model.has_training_info = true; break;
      case kGraph:
        parse_graph(field.bytes(), 0, model.graph);
        has_graph = true;
        break;
      case kMetadata: {
        const auto [key, value] = parse_entry(field.bytes());
        model.metadata[std::string(key)] = value;
        break;
      }
      default: model.others += field.whole;
    }
  });
  if (!has_graph) fail("the file is truncated, or is not an ONNX model: it has no graph");
  if (model.ir_version <= 0) fail("the file is damaged, or is not an ONNX model: it has no IR version");
  if (model.opsets.empty()) fail("the file is truncated, or older than opset 7: it imports no opset");
  return model;
}

std::pair<std::string_view, std::string_view> parse_entry(std::string_view bytes) {
  return {find_field(bytes, entry_field::kKey).value_or(""), find_field(bytes, entry_field::kValue).value_or("")};
}

TensorType parse_type(std::string_view bytes) {
  std::optional<DType> dtype;
  for_each_field(find_field(bytes, type_field::kTensorType).value_or(""), [&](const Field& field) {
    if (field.number == tensor_type_field::kElementType) dtype = dtype_from_number(field.integer());
  });
  if (dtype) return {*dtype};
  return {.dtype = DType::kOpaque, .encoded = bytes.empty() ? nullptr : std::make_shared<const std::string>(bytes)};
}

std::optional<Shape> parse_shape(std::string_view bytes) {
  const auto declared = find_field(find_field(bytes, type_field::kTensorType).value_or(""), tensor_type_field::kShape);
  if (!declared) return std::nullopt;
  Shape shape;
  for_each_field(*declared, [&](const Field& field) {
    if (field.number == shape_field::kDim) shape.push_back(parse_dimension(field.bytes()));
  });
  if (shape.size() > kMaxRank) fail("a tensor can have at most {} dimensions, not {}", kMaxRank, shape.size());
  return shape;
}

std::string to_string(const NodeProto& node) {
  if (!node.name.empty() || node.outputs.empty()) return text("the {} node '{}'", node.op, node.name);
  return text("the {} node that makes '{}'", node.op, node.outputs.front());
}

}  // namespace burnish::onnx
