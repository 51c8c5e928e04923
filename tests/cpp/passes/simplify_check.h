#pragma once

// Builds graphs as if they were read from a file, and checks what simplifying does to them.
#include <gtest/gtest.h>

#include <string>

#include "ir/evaluator.h"
#include "passes/simplify.h"
#include "support/graphs.h"

namespace burnish {

class Imported : public Builder {
 public:
  static constexpr int64_t kFree = -1;

  explicit Imported(int64_t opset = 17) { set_origin(std::make_shared<const Origin>(Origin{8, {{"", opset}}})); }

  ValueId data(const Integers& sizes, DType dtype = DType::kFloat32) {
    Shape shape;
    for (const int64_t size : sizes) shape.push_back(size == kFree ? Dim::unknown() : Dim(size));
    return input(text("x{}", ++count_), {dtype, shape});
  }
  ValueId weight(const Extents& shape, double low = -1, double high = 1, DType dtype = DType::kFloat32) {
    return constant(Constant::of(random_tensor(shape, ++count_, low, high, dtype)));
  }
  ValueId real(double value) { return scalar(value, DType::kFloat32); }
  ValueId reshape(ValueId x, const Integers& target) { return op("Reshape", {x, integers(target)}); }
  ValueId transpose(ValueId x, const Integers& order) { return op("Transpose", {x}, {{"perm", order}}); }
  ValueId slice(ValueId x, int64_t axis, int64_t start, int64_t end, int64_t step = 1) {
    return op("Slice", {x, integers({start}), integers({end}), integers({axis}), integers({step})});
  }
  /// As a tracing exporter reads a size for a shape.
  ValueId size(ValueId x, int64_t axis) { return unsqueeze(select(op("Shape", {x}), 0, axis), {0}); }

  Graph returning(const Values& values) {
    for (const ValueId value : values) output(text("y{}", ++count_), value);
    return finish();
  }

 private:
  uint32_t count_ = 0;
};

/// The operators in order, those of a subgraph before its node.
inline std::string operators_of(const Graph& graph) {
  std::vector<std::string> names;
  for_each_node(graph.body, [&](const Node& node) { names.push_back(node.op); });
  return join(names, " ");
}

/// Every free axis has the size `free`.
inline std::vector<Tensor> inputs_for(const Graph& graph, int64_t free) {
  std::vector<Tensor> inputs;
  for (const ValueId input : graph.body.inputs) {
    Extents shape;
    for (const Dim& size : graph.type(input).dims()) shape.push_back(size.value().value_or(free));
    const DType dtype = graph.type(input).dtype;
    const Tensor whole = random_tensor(shape, inputs.size() + free, 0, 2, DType::kInt32);
    inputs.push_back(dtype == DType::kBool ? Tensor::cast_of(whole, dtype)
                                           : random_tensor(shape, inputs.size() + free, -3, 3, dtype));
  }
  return inputs;
}

/// Also expects the same results at three sizes, and that simplifying again changes nothing.
inline Graph simplified(const Graph& graph, double tolerance = 0) {
  Graph result = simplify(graph);
  for (const int64_t free : {1, 3, 8}) {
    const std::vector<Tensor> inputs = inputs_for(graph, free);
    EXPECT_TRUE(matches(evaluate(result, inputs), evaluate(graph, inputs), tolerance)) << to_string(result);
  }
  EXPECT_EQ(operators_of(simplify(result)), operators_of(result));
  return result;
}

inline std::string left_of(const Graph& graph, double tolerance = 0) {
  return operators_of(simplified(graph, tolerance));
}

}  // namespace burnish
