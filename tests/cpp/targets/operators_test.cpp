// Each operator's reference or decomposition, against ONNX Runtime running its plain ONNX form.
#include <set>

#include "ir/evaluator.h"
#include "ir/ops/families.h"
#include "support/graphs.h"
#include "support/onnxruntime.h"
#include "targets/lower.h"

namespace burnish {
namespace {

/// Some tens of float roundings, each of at most 6e-8.
constexpr double kTolerance = 2e-6;

/// Short integer vectors and scalars become constants, as shapes and axes must; the rest become inputs.
struct Case {
  std::string op;
  std::vector<Tensor> inputs;
  Attributes attributes;
};

Tensor reals(const Extents& shape, uint32_t seed = 1) { return random_tensor(shape, seed, -3, 3); }
Tensor wholes(const Extents& shape, uint32_t seed = 1) { return random_tensor(shape, seed, -4, 4, DType::kInt64); }
Tensor flags(const Extents& shape) {
  return Tensor::cast_of(random_tensor(shape, 1, 0, 2, DType::kInt8), DType::kBool);
}
Tensor list(const Integers& values) { return Tensor::of<int64_t>({std::ssize(values)}, values); }
Tensor number(int64_t value) { return Tensor::of<int64_t>({}, {value}); }
// Right padding, left padding, holes, and nothing but padding.
Tensor mask() { return Tensor::of<int64_t>({4, 4}, {1, 1, 0, 0, 0, 0, 1, 1, 0, 1, 0, 1, 0, 0, 0, 0}); }

std::vector<Case> cases() {
  const Tensor x = reals({4, 4, 6});
  const Tensor keys = reals({4, 4, 6}, 2);
  const Attributes heads = {{"heads", 2}, {"scale", 0.4F}};
  std::vector<Case> all = {
      {"Div", {x, random_tensor({4, 1}, 2, 1, 2)}},
      {"Div", {wholes({3, 9}), Tensor::of<int64_t>({3, 1}, {2, -3, -1})}},
      {"Not", {flags({2, 5})}},
      {"Where", {flags({4, 1}), x, reals({})}},
      {"Sqrt", {random_tensor({300}, 1, 0, 9)}},
      {"Cast", {x}, {{"to", static_cast<int64_t>(DType::kInt32)}}},
      {"Cast", {x}, {{"to", static_cast<int64_t>(DType::kFloat16)}}},
      {"Cast", {x}, {{"to", static_cast<int64_t>(DType::kBFloat16)}}},
      {"Cast", {wholes({3, 5})}, {{"to", static_cast<int64_t>(DType::kBool)}}},
      {"Gelu", {x}, {{"approximate", "tanh"}}},
      {"MatMul", {reals({2, 1, 3, 5}), reals({4, 5, 2}, 2)}},
      {"MatMul", {reals({0, 3, 5}), reals({5, 2})}},
      {"Linear", {x, reals({5, 6}, 2)}},
      {"Linear", {reals({3, 6}), reals({5, 6}, 2), reals({5}, 3)}},
      {"Softmax", {x}, {{"axis", 1}}},
      {"LayerNorm", {x, reals({6}, 2), reals({6}, 3)}, {{"epsilon", 0.5F}}},
      {"RMSNorm", {x, reals({6}, 2)}, {{"epsilon", 0.5F}}},
      {"GroupNorm", {x, reals({4}, 2), reals({4}, 3)}, {{"epsilon", 0.5F}, {"groups", 2}}},
      {"Gather", {x, wholes({2, 3})}, {{"axis", -2}}},
      {"Gather", {x, number(-1)}},
      {"Transpose", {x}, {{"perm", Integers{2, 0, 1}}}},
      {"Concat", {x, reals({4, 0, 6}), reals({4, 2, 6}, 2)}, {{"axis", 1}}},
      {"CumSum", {x, number(1)}},
      {"CumSum", {wholes({3, 5}), number(-1)}, {{"reverse", 1}}},
      {"Range", {number(2), number(9), number(3)}},
      {"Range", {number(5), number(-2), number(-2)}},
      {"Range", {number(5), number(2), number(1)}},
      {"Reshape", {x, list({0, -1, 3})}},
      {"Unsqueeze", {x, list({-1, 0})}},
      {"Squeeze", {reals({1, 3, 1}), list({-1, 0})}},
      {"Attention", {x, keys, x}, heads},
      {"Attention", {x, keys, x, mask()}, heads},
      {"Attention", {reals({4, 7, 6}), keys, x, mask(), reals({2, 5}, 3)}, heads},
      {"Attention", {reals({4, 3, 12}), keys, x, mask()}, {{"heads", 4}, {"kv_heads", 2}, {"causal", 1}}},
      {"Attention", {x, reals({4, 2, 4, 3}), x, mask(), reals({2, 1}), reals({2, 1, 4}), flags({4, 4})}, heads},
      {"DecoderAttention", {x, keys, x}, heads},
      {"DecoderAttention",
       {reals({4, 1, 12}), reals({4, 1, 6}, 2), reals({4, 1, 6}, 3), reals({4, 2, 3, 3}, 4), reals({4, 2, 3, 3}, 5),
        mask()},
       {{"heads", 4}, {"kv_heads", 2}, {"window", 3}, {"softcap", 2.0F}}},
      {"Rotary", {x, reals({4, 6}, 2), reals({4, 1, 6}, 3)}},
      {"Rotary", {x, reals({4, 2}, 2), reals({4, 2}, 3)}, {{"width", 4}, {"interleaved", 1}}},
      {"ZeroPadding", {x, mask()}},
  };
  for (const char* op : {"Relu", "Erf", "Tanh", "Sigmoid", "Gelu", "Silu", "Softmax", "Shape", "Identity"}) {
    all.push_back({op, {x}});
  }
  for (const char* op : {"Add", "Sub", "Mul", "Max", "Min", "Equal", "Greater", "Less"}) {
    all.push_back({op, {reals({2, 1, 300}), reals({3, 1}, 2)}});
    all.push_back({op, {wholes({3, 4}), wholes({1, 4}, 2)}});
  }
  for (const char* op : {"ReduceSum", "ReduceMean", "ReduceMax", "ReduceL2"}) {
    all.push_back({op, {random_tensor({3, 5}, 1, 0, 1)}});
    all.push_back({op, {x, list({0, -1})}, {{"keepdims", 0}}});
  }
  for (const char* mode : {"mean", "mean_sqrt", "first", "last", "max"}) {
    all.push_back({"Pool", {x, mask()}, {{"mode", mode}}});
    all.push_back({"Pool", {reals({1, 3, 6}), Tensor::of<float>({1, 3}, {0, 2, 0.5})}, {{"mode", mode}}});
    all.push_back({"Pool", {reals({0, 3, 6}), wholes({0, 3})}, {{"mode", mode}}});
  }
  const Tensor nibbles = random_tensor({5, 32}, 2, 0, 255, DType::kUint8);
  all.push_back({"QuantizedLinear", {x, random_tensor({5, 32}, 2, -3, 3, DType::kFloat16), reals({5}, 3)}});
  all.push_back(
      {"QuantizedLinear",
       {reals({3, 60}), nibbles, reals({5}, 3), reals({5, 2}, 4), reals({5, 2}, 5), reals({60}, 6), reals({60}, 7)},
       {{"bits", 4}, {"block_size", 32}, {"rotation", 32}, {"activations", "int8"}, {"norm_limit", 160}}});
  all.push_back({"GatherQuantized",
                 {nibbles, Tensor::of<int64_t>({1, 3}, {4, 0, -2}), reals({5, 2}, 4), reals({60}, 7)},
                 {{"bits", 4}, {"block_size", 32}, {"rotation", 32}, {"width", 60}}});
  return all;
}

using Operators = OnnxRuntimeTest;

TEST_F(Operators, AgreeWithOnnxRuntime) {
  for (const auto& [op, tensors, attributes] : cases()) {
    Builder b;
    Values arguments;
    std::vector<NamedTensor> inputs;
    for (const Tensor& tensor : tensors) {
      if (has_followed_contents(tensor.dtype, tensor.shape) ||
          (op == std::string_view("QuantizedLinear") && !arguments.empty()) ||
          (op == std::string_view("GatherQuantized") && arguments.size() != 1)) {
        arguments.push_back(b.constant(Constant::of(tensor)));
      } else {
        arguments.push_back(b.input(inputs.emplace_back(text("x{}", inputs.size()), tensor).name, type_of(tensor)));
      }
    }
    b.output("y", b.node(*find_operator(op), arguments, attributes)[0]);
    const Graph graph = b.finish();
    SCOPED_TRACE(to_string(graph));
    const Tensor expected = open(lower_to_plain_onnx(graph))->run(inputs)[0];
    EXPECT_TRUE(matches(evaluate(graph.body.nodes[0], tensors)[0], expected, kTolerance));
    EXPECT_EQ(graph.type(graph.body.outputs[0]).dims(), shape_of(expected.shape));
  }
}

// ONNX's own operators have its conformance tests.
TEST(OperatorCases, LeaveNoneOfBurnishsOwnOut) {
  std::set<std::string_view> tested;
  for (const Case& each : cases()) tested.insert(find_operator(each.op)->name);
  for (const auto family : ops::kFamilies) {
    for (const Operator& definition : family()) {
      EXPECT_TRUE(!definition.large() || definition.since > 0 || tested.contains(definition.name)) << definition.name;
    }
  }
}

}  // namespace
}  // namespace burnish
