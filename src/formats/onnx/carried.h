#pragma once

// Where the reader puts what a graph has no place for, and the writer finds it again.
#include <string>
#include <string_view>

#include "base/format.h"
#include "ir/origin.h"

namespace burnish::onnx::carried {

/// Keys of `Origin::encoded`, for fields of the ModelProto and of its GraphProto.
constexpr std::string_view kModelFields = "model", kGraphFields = "graph", kGraphName = "graph name";
/// Present when the file has sparse initializers, and not only sparse Constant nodes.
constexpr std::string_view kSparseInitializers = "sparse initializers";
/// The IR version that the file's element types call for, where it states an older one.
constexpr std::string_view kIrVersionOfTypes = "IR version of types";

/// The fields of an input's or output's ValueInfoProto, other than its name and type.
inline std::string port_fields(std::string_view side, std::string_view name) { return text("{} {}", side, name); }
/// The TypeProto of an output that is no tensor.
inline std::string output_type(std::string_view name) { return text("type of output {}", name); }
/// A GraphProto with only the declared inputs and outputs of a node's subgraph.
inline std::string subgraph_ports(std::string_view node, size_t block) {
  return text("subgraph {} of {}", block, node);
}
/// Present when the file uses a standard operator that its opset lacks, as ONNX Runtime does with LayerNormalization.
inline std::string early_operator(std::string_view op) { return text("early {}", op); }

/// The attribute of a foreign node that holds its other fields. No real attribute has an empty name.
constexpr std::string_view kNodeFields;
/// Ends the name of each block that is one of a list of graphs.
constexpr std::string_view kListSuffix = "[]";

/// Null when there is no origin, or no such key.
inline const std::string* find(const Origin* origin, std::string_view key) {
  if (origin == nullptr) return nullptr;
  const auto found = origin->encoded.find(std::string(key));
  return found == origin->encoded.end() ? nullptr : &found->second;
}

}  // namespace burnish::onnx::carried
