#pragma once

#include <string_view>

#include "ir/builder.h"
#include "support/tensors.h"

namespace burnish {

inline TensorType floats(Shape shape) { return {DType::kFloat32, std::move(shape)}; }

inline ValueId random_weight(Builder& b, const Extents& shape, uint32_t seed, std::string name = "") {
  return b.constant(Constant::of(random_tensor(shape, seed)), std::move(name));
}

/// In subgraphs too.
inline int count_nodes(const Graph& graph, std::string_view op) {
  int count = 0;
  for_each_node(graph.body, [&](const Node& node) { count += node.op == op ? 1 : 0; });
  return count;
}

inline int64_t constant_bytes(const Graph& graph) {
  int64_t total = 0;
  for (const Value& value : graph.values) total += value.constant ? value.constant->size_bytes() : 0;
  return total;
}

inline Values add_if(Builder& b, ValueId condition, FunctionRef<Values()> then_body, FunctionRef<Values()> else_body) {
  std::vector<Block> branches = {b.block("then_branch", {}, [&](const Values&) { return then_body(); }),
                                 b.block("else_branch", {}, [&](const Values&) { return else_body(); })};
  return b.node(*find_operator("If"), {condition}, {}, std::move(branches));
}

inline Tensor boolean(bool value) { return Tensor::copy_of({DType::kBool, {}, &value}); }

}  // namespace burnish
