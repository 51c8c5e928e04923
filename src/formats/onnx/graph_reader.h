#pragma once

#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "formats/onnx/proto.h"
#include "formats/onnx/tensor_reader.h"
#include "ir/builder.h"

namespace burnish::onnx {

/// Adds the nodes of a sorted model to a builder, with its functions inlined.
class GraphReader {
 public:
  struct Call;

  /// The names of one graph, or of one call of a function.
  struct Scope {
    const Scope* outer = nullptr;
    /// Null outside functions.
    const Call* call = nullptr;
    std::unordered_map<std::string_view, ValueId> values;
    /// Encoded, as `value_info` and the outputs declare them.
    std::unordered_map<std::string_view, std::string_view> types;
    /// What the caller names a function's outputs.
    std::unordered_map<std::string_view, std::string> aliases;

    ValueId value_of(std::string_view name) const;
    std::string_view type_of(std::string_view name) const;
    std::string full_name(std::string_view name) const;
  };

  GraphReader(const ModelProto& model, TensorReader& tensors, Builder& builder, Origin& origin)
      : model_(model), tensors_(tensors), builder_(builder), origin_(origin) {}

  ConstantPtr read_initializer(const GraphProto::Initializer& initializer);
  /// Gives the graph's outputs. `scope` has its inputs already.
  Values read_body(const GraphProto& graph, Scope& scope);

 private:
  /// An attribute under the name that a node gives it, with the scope that its value was written in.
  struct Argument {
    std::string_view name;
    const AttributeProto* attribute;
    const Scope* scope;
  };

  void read_node(const NodeProto& proto, Scope& scope);
  Values inline_call(const NodeProto& proto, const FunctionProto& function, const Scope& scope);
  Values add_node(const NodeProto& proto, const Scope& scope);
  Values add_foreign(Node node, const NodeProto& proto, const Scope& scope);
  void read_blocks(Node& node, std::span<const Argument> arguments, bool understood);
  Block read_block(Node& node, std::string name, const GraphProto& graph, const Scope& outer, bool understood);

  static std::vector<Argument> arguments_of(const NodeProto& proto, const Scope& scope);
  int64_t opset_of(const NodeProto& proto, const Scope& scope);
  void count_inlined(const NodeProto& proto, const Scope& scope);

  const ModelProto& model_;
  TensorReader& tensors_;
  Builder& builder_;
  Origin& origin_;
  int depth_ = -1;
  int64_t inlined_ = 0;
  int64_t nodes_with_blocks_ = 0;
  std::unordered_set<std::string> names_with_blocks_;
};

}  // namespace burnish::onnx
