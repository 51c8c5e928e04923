#pragma once

#include <set>
#include <string>

#include "formats/onnx/names.h"
#include "formats/onnx/ports.h"
#include "formats/onnx/spelling.h"
#include "formats/onnx/tensor_writer.h"

namespace burnish::onnx {

/// Encodes a spelled graph as a GraphProto. All constants are the main graph's, whichever blocks read them.
class GraphWriter {
 public:
  GraphWriter(const SpelledGraph& spelled, int64_t ir_version, TensorWriter& tensors)
      : graph_(spelled.graph), opset_(spelled.opset), ir_version_(ir_version), tensors_(tensors), names_(graph_) {}

  Message encode();

  /// Those of the nodes that `encode` wrote.
  const std::set<std::string>& domains() const { return domains_; }
  int64_t node_count() const { return node_count_; }

 private:
  void add_node(Message& result, const Message& node, const std::string& domain);
  void add_constant(Message& body, const ConstantPtr& constant, const std::string& name, bool preset);
  void add_nodes(Message& result, const Block& block, const std::vector<std::string>& output_names);
  Message encode_subgraph(const Node& node, size_t index);
  Message encode_node(const Node& node);
  Message encode_attribute(const Attribute& attribute);
  std::string_view carried_bytes(std::string_view key) const;

  const Graph& graph_;
  int64_t opset_;
  int64_t ir_version_;
  TensorWriter& tensors_;
  Names names_;
  std::set<std::string> domains_;
  int64_t node_count_ = 0;
};

}  // namespace burnish::onnx
