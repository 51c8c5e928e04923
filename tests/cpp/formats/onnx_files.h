#pragma once

// Small ONNX files, put together field by field so that they can be wrong in any way.
#include <gtest/gtest.h>

#include <fstream>

#include "base/temporary_folder.h"
#include "formats/onnx/fields.h"
#include "formats/onnx/ports.h"
#include "formats/onnx/reader.h"
#include "formats/onnx/tensor_writer.h"

namespace burnish::onnx {

using Texts = std::vector<std::string>;

inline Message node_proto(std::string_view op, const Texts& inputs, const Texts& outputs,
                          const std::vector<Message>& attributes = {}) {
  Message node;
  for (const std::string& input : inputs) node.string(node_field::kInput, input);
  for (const std::string& output : outputs) node.string(node_field::kOutput, output);
  for (const Message& attribute : attributes) node.message(node_field::kAttribute, attribute);
  return node.string(node_field::kOpType, op);
}

inline Message attribute_proto(std::string_view name, int field) {
  using namespace attribute_field;
  return Message().string(kName, name).integer(kType, type_stored_in(field));
}

inline Message graph_attribute(std::string_view name, const Message& graph) {
  return attribute_proto(name, attribute_field::kGraph).message(attribute_field::kGraph, graph);
}

/// With no data yet.
inline Message tensor_proto(std::string_view name, const Integers& dims, DType dtype = DType::kFloat32) {
  using namespace tensor_field;
  Message tensor;
  for (const int64_t size : dims) tensor.integer(kDims, size);
  return tensor.integer(kDataType, static_cast<int64_t>(dtype)).string(kName, name);
}

inline Message stored_in(Message tensor, std::string_view location, std::string_view offset = "0") {
  using namespace tensor_field;
  return tensor.message(kExternalData, encode_entry("location", location))
      .message(kExternalData, encode_entry("offset", offset))
      .integer(kDataLocation, kLocationExternal);
}

inline Message block_proto(const std::vector<Message>& nodes, const std::string& output) {
  Message graph;
  for (const Message& node : nodes) graph.message(graph_field::kNode, node);
  return graph.message(graph_field::kOutput, encode_value_info(output, {DType::kFloat32}));
}

/// From the input x to the output y.
inline Message graph_proto(const std::vector<Message>& nodes, const std::vector<Message>& initializers = {},
                           const Shape& input = {Dim::symbol("n"), 4}) {
  Message graph = block_proto(nodes, "y");
  for (const Message& tensor : initializers) graph.message(graph_field::kInitializer, tensor);
  return graph.message(graph_field::kInput, encode_value_info("x", {DType::kFloat32, input}));
}

inline Message model_proto(const Message& graph, int64_t opset = 17, int64_t ir_version = 8) {
  using namespace model_field;
  return Message()
      .integer(kIrVersion, ir_version)
      .message(kGraph, graph)
      .message(kOpsetImport, Message().integer(opset_field::kVersion, opset));
}

/// Gives the tensor w as its output.
inline Message model_of_tensor(const Message& tensor) {
  return model_proto(graph_proto({node_proto("Identity", {"w"}, {"y"})}, {tensor}));
}

class OnnxFiles : public testing::Test {
 protected:
  std::filesystem::path put(const std::filesystem::path& name, std::string_view contents) const {
    const std::filesystem::path path = folder_.path() / name;
    std::filesystem::create_directories(path.parent_path());
    std::filesystem::remove(path);  // An earlier graph may still map it.
    std::ofstream(path, std::ios::binary) << contents;
    return path;
  }

  OnnxFile read(const Message& model) const { return read_onnx(put("m/model.onnx", model.bytes())); }

  TemporaryFolder folder_;
};

}  // namespace burnish::onnx
