#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/function_ref.h"
#include "ir/attributes.h"
#include "ir/constant.h"
#include "ir/origin.h"
#include "ir/type.h"

namespace burnish {

struct Operator;
struct Node;

/// Indexes a graph's one table of values, which its subgraphs share. kNone is an omitted optional input or output.
enum class ValueId : int32_t { kNone = -1 };
using Values = std::vector<ValueId>;

constexpr size_t index_of(ValueId value) { return static_cast<size_t>(value); }

/// The integers that an input may hold, ends included.
struct IntegerRange {
  int64_t min = 0;
  int64_t max = 0;
  std::string meaning;  // Completes "outside ...", as in "the vocabulary".
};

/// The most that a named dimension may be.
struct DimLimit {
  int64_t max = 0;
  std::string meaning;  // Completes "past ...", as in "the model's position table".
};

struct Value {
  /// Exact for the graph's inputs. For the rest it is a hint, which may be empty or repeated.
  std::string name;
  TensorType type;
  ConstantPtr constant;
  std::optional<IntegerRange> range;
  /// Of an input that a call may leave out: what it holds then.
  ConstantPtr preset;
};

/// Nodes in an order that computes each value before its use. They may read the values of enclosing blocks.
struct Block {
  std::string name;  // Its ONNX attribute, such as "then_branch".
  Values inputs;
  std::vector<Node> nodes;
  Values outputs;
};

struct Node {
  /// Null for an operator that Burnish does not know, which passes carry along untouched.
  const Operator* definition = nullptr;
  std::string domain;
  std::string op;
  /// Where in the model it comes from, such as "encoder.layer.0" or an ONNX node's name. Not unique.
  std::string scope;
  Values inputs;
  Values outputs;
  Attributes attributes;
  std::vector<Block> blocks;

  bool is(std::string_view known_op) const { return definition != nullptr && op == known_op; }
  /// kNone past the end.
  ValueId input(size_t position) const { return position < inputs.size() ? inputs[position] : ValueId::kNone; }
  ValueId output() const { return outputs.front(); }
};

/// A pure function from inputs to outputs. Made by a Builder, and changed by rewriting it into another.
struct Graph {
  std::vector<Value> values;
  Block body;
  /// One for each of the body's outputs; one value may leave under several names.
  std::vector<std::string> output_names;
  std::map<std::string, DimLimit> dim_limits;
  /// Set for a graph that was read from an ONNX file. Each free axis of its inputs is then an anonymous symbol of its
  /// own, and a shape rule that fails leaves the shape unknown.
  std::shared_ptr<const Origin> origin;

  const Value& operator[](ValueId value) const { return values[index_of(value)]; }
  /// The absent type for kNone.
  const TensorType& type(ValueId value) const;
  /// Null for kNone and for what is not a constant.
  ConstantPtr constant(ValueId value) const;
};

/// Visits the nodes of `block` and of all blocks inside it, in order.
void for_each_node(const Block& block, FunctionRef<void(const Node&)> visit);

/// Visits every value that `node` reads, through its blocks too.
void for_each_use(const Node& node, FunctionRef<void(ValueId)> visit);

/// The values that `block` reads and does not make, constants included, each once.
Values captured_by(const Block& block);

/// Names a node in a message, as in "Linear in encoder.layer.0".
std::string to_string(const Node& node);

/// A listing, a node to a line.
std::string to_string(const Graph& graph);

}  // namespace burnish
