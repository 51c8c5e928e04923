#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ir/operator.h"

namespace burnish {

/// Makes a graph. Every node is checked and typed as it is added, and one that repeats an earlier node, or a small
/// constant that repeats an earlier one, is not added again. Each size that stays unknown gets a fresh symbol.
class Builder {
 public:
  Builder();

  void set_origin(std::shared_ptr<const Origin> origin) { graph_.origin = std::move(origin); }
  ValueId input(std::string name, TensorType type, std::optional<IntegerRange> range = std::nullopt,
                ConstantPtr preset = nullptr);
  /// Names a value that has no name yet.
  void suggest_name(ValueId value, const std::string& name);
  void output(std::string name, ValueId value);
  void limit_dim(const std::string& name, DimLimit limit) { graph_.dim_limits[name] = std::move(limit); }
  /// Labels the nodes that follow.
  void set_scope(std::string scope) { scope_ = std::move(scope); }

  ValueId constant(ConstantPtr constant, std::string name = "");
  ValueId scalar(double value, DType dtype);
  /// An int64 vector.
  ValueId integers(const Integers& values);

  /// A known operator with one output.
  ValueId op(std::string_view name, Values inputs, const Attributes& attributes = {});
  /// Even in a graph with an origin, fails for an attribute, an element type or a number of operands that the operator
  /// does not have. An `output_count` of zero leaves that to the operator.
  Values node(const Operator& definition, Values inputs, const Attributes& attributes = {},
              std::vector<Block> blocks = {}, size_t output_count = 0);
  /// An operator that has no definition here, so the caller gives its output types. An absent type omits an output.
  Values foreign(std::string domain, std::string op, Values inputs, Attributes attributes, const Types& outputs,
                 std::vector<Block> blocks = {});
  /// A subgraph: `body` receives its inputs, adds its nodes and returns its outputs.
  Block block(std::string name, const Types& inputs, FunctionRef<Values(const Values&)> body);

  ValueId cast(ValueId value, DType dtype);
  ValueId unsqueeze(ValueId value, const Integers& axes) { return op("Unsqueeze", {value, integers(axes)}); }
  /// The slice at one index, without that axis.
  ValueId select(ValueId value, int64_t axis, int64_t index);
  /// 0, 1, ... up to the size of an axis, as int64.
  ValueId positions(ValueId value, int64_t axis);

  /// A copy, since adding a value may move the others.
  TensorType type(ValueId value) const { return graph_.type(value); }
  const Graph& graph() const { return graph_; }

  /// Drops what no output needs. The builder must not be used afterwards.
  Graph finish();

 private:
  /// A block being built, with its nodes indexed by a hash of their operator and inputs.
  struct OpenBlock {
    Block block;
    std::unordered_multimap<uint64_t, size_t> nodes_by_key;
  };

  ValueId add_value(Value value);
  Values append(Node node, Types outputs);
  Types infer(const Node& node, size_t output_count) const;
  const Node* find_equal(const Node& node, size_t output_count, uint64_t key) const;

  Graph graph_;
  std::vector<OpenBlock> open_;
  std::string scope_;
  std::unordered_map<const Constant*, ValueId> constants_;
  std::unordered_map<std::string, ValueId> small_constants_;
  std::unordered_map<ValueId, Tensor> small_tensors_;
};

}  // namespace burnish
