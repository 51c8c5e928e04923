#pragma once

// A file's structure, as views of its bytes. Tensors and types stay encoded until they are asked for.
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "ir/attributes.h"
#include "ir/type.h"

namespace burnish::onnx {

/// How deep subgraphs and calls of functions may lie inside each other.
constexpr int kMaxNesting = 64;

using Opsets = std::map<std::string, int64_t>;
struct GraphProto;

struct ValueInfoProto {
  std::string_view name;
  std::string_view type;
  /// Here and below: the fields that are only carried, such as a doc string.
  std::string others;
};

struct AttributeProto {
  std::string_view name;
  /// In a function: the attribute of the call whose value this one takes.
  std::string_view reference;
  int64_t type = 0;
  std::vector<GraphProto> graphs;
  std::string_view bytes;
};

struct NodeProto {
  std::string_view name, domain, op, overload;
  std::vector<std::string_view> inputs, outputs;
  std::vector<AttributeProto> attributes;
  std::string others;
  /// Set by `sort_nodes`: no output from this position on is read.
  size_t outputs_read = 0;
};

struct GraphProto {
  std::vector<NodeProto> nodes;
  /// A name and a TensorProto, or a SparseTensorProto.
  struct Initializer {
    std::string_view name, bytes;
    bool sparse;
  };
  std::vector<Initializer> initializers;
  std::vector<ValueInfoProto> inputs, outputs, value_info;
  std::string_view name;
  std::string others;
};

struct FunctionProto {
  GraphProto body;
  std::vector<AttributeProto> defaults;
  Opsets opsets;
};

struct ModelProto {
  int64_t ir_version = 0;
  Opsets opsets;
  std::map<std::string, std::string> metadata;
  GraphProto graph;
  /// By domain, name and overload.
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, FunctionProto> functions;
  bool has_training_info = false;
  std::string others;
};

/// The standard domain is "" in the result, however the file spells it.
ModelProto parse_model(std::string_view bytes);

std::pair<std::string_view, std::string_view> parse_entry(std::string_view bytes);

/// A TypeProto without its shape. What is not a tensor of a known element type is opaque.
TensorType parse_type(std::string_view bytes);
/// The shape that a TypeProto declares for a tensor. Each name is a lone symbol.
std::optional<Shape> parse_shape(std::string_view bytes);

/// Names a node in a message.
std::string to_string(const NodeProto& node);

}  // namespace burnish::onnx
