#include "ir/ops/attention.h"

#include <limits>

#include "compiler/engine_check.h"
#include "compiler/unread_rows.h"
#include "support/errors.h"

namespace burnish {
namespace {

constexpr ValueId kNone = ValueId::kNone;
constexpr float kLowest = std::numeric_limits<float>::lowest();
constexpr float kInfinity = std::numeric_limits<float>::infinity();

// Every size is a symbol of its own, as in a graph from a file.
TensorType free_type(DType dtype, Shape shape) {
  for (Dim& size : shape) size = size == 0 ? Dim::fresh() : size;
  return {dtype, shape};
}

class AttentionKernel : public testing::TestWithParam<Isa> {
 protected:
  ValueId operand(const std::string& name, const Shape& shape) {
    return b.input(name, free_type(DType::kFloat32, shape));
  }

  RandomGraph b;
};

INSTANTIATE_TEST_SUITE_P(Isas, AttentionKernel, testing::ValuesIn(supported_isas()));

TEST_P(AttentionKernel, CausalGroupedAndCachedUnderAnyMask) {
  const Values operands = {operand("q", {0, 0, 4 * 6}), operand("k", {0, 2, 0, 6}), operand("v", {0, 2, 0, 19})};
  const ValueId mask = b.input("mask", free_type(DType::kInt64, {0, 0}));
  for (const float fill : {kLowest, -3.0F, -kInfinity}) {
    for (const ValueId key_mask : {mask, kNone}) {
      b.output(text("{} {}", fill, key_mask == mask),
               b.op("Attention", {operands[0], operands[1], operands[2], key_mask},
                    {{"heads", 4},
                     {"kv_heads", 2},
                     {"scale", 0.5F},
                     {"causal", 1},
                     {"mask_fill", fill},
                     {"guard", "hidden"}}));
    }
  }
  Engine engine(b.finish(), GetParam());
  for (const auto& [queries, keys] : {std::pair{1, 9}, {7, 7}, {5, 2}, {67, 100}}) {
    const Tensor values = b.ids({2, keys}, 2);
    std::ranges::fill(values.elements<int64_t>().first(keys * 2 / 3), 0);  // Early queries see only padding.
    const std::vector inputs = {b.floats({2, queries, 24}), b.floats({2, 2, keys, 6}), b.floats({2, 2, keys, 19}),
                                values};
    engine.expect_right(inputs);
    EXPECT_EQ(engine.count_steps(inputs, "SequenceAttention"), 6);
  }
}

TEST_P(AttentionKernel, ABiasAndAGateBroadcastAlongAnyAxis) {
  b.output("y", b.op("Attention",
                     {operand("q", {0, 2, 0, 5}), operand("k", {0, 0, 10}), operand("v", {0, 0, 6}), kNone, kNone,
                      operand("bias", {0, 0, 0, 0}), b.input("gate", free_type(DType::kBool, {0, 0}))},
                     {{"heads", 2}}));
  Engine engine(b.finish(), GetParam());
  for (int repeated = 0; repeated < 16; ++repeated) {
    Extents shape = {2, 2, 18, repeated % 3 == 0 ? 99 : 7};
    const int64_t keys = shape[3];
    for (int axis = 0; axis < 4; ++axis) shape[axis] = (repeated >> axis & 1) != 0 ? 1 : shape[axis];
    engine.expect_right({b.floats({2, 2, 18, 5}), b.floats({shape[0], keys, 10}), b.floats({2, keys, 6}),
                         b.floats(shape), Tensor::cast_of(b.ids({shape[2], shape[3]}, 2), DType::kBool)});
  }
  const Tensor gate = Tensor::cast_of(b.ids({1, 1}, 2), DType::kBool);
  EXPECT_ERROR(
      engine.run({b.floats({2, 2, 3, 5}), b.floats({2, 4, 10}), b.floats({2, 4, 6}), b.floats({1, 1, 3, 5}), gate}),
      "the number of keys");
  EXPECT_ERROR(
      engine.run({b.floats({3, 2, 3, 5}), b.floats({2, 4, 10}), b.floats({2, 4, 6}), b.floats({1, 1, 1, 1}), gate}),
      "the batch size");
}

TEST_P(AttentionKernel, TheGuardDecidesWhatARowWithNoSoftmaxGives) {
  const ValueId x = operand("x", {1, 2, 4});
  const ValueId bias = operand("bias", {2, 2});
  for (const char* guard : {"none", "hidden", "nan"}) {
    b.output(guard, b.op("Attention", {x, x, x, kNone, kNone, bias}, {{"guard", guard}}));
  }
  const Graph graph = b.finish();
  const std::vector inputs = {b.floats({1, 2, 4}),
                              Tensor::of<float>({2, 2}, {-kInfinity, -kInfinity, std::nanf(""), 0})};
  for (const std::vector<Tensor>& outputs : {Engine(graph, GetParam()).run(inputs), evaluate(graph, inputs)}) {
    EXPECT_TRUE(std::isnan(outputs[0].real_at(0)) && std::isnan(outputs[0].real_at(4)));
    EXPECT_TRUE(outputs[1].real_at(0) == 0 && std::isnan(outputs[1].real_at(4)));
    EXPECT_EQ(values_of(outputs[2]), std::vector<double>(8));
  }
}

TEST(RotaryKernel, EveryPairingWidthAndTable) {
  for (const int interleaved : {0, 1}) {
    for (const auto& [width, columns] : {std::pair{22, 22}, {22, 11}, {6, 6}, {6, 3}}) {
      RandomGraph b;
      const Values operands = {b.input("x", free_type(DType::kFloat32, {0, 0, 3, 22})),
                               b.input("cos", free_type(DType::kFloat32, {0, 0, 1, columns})),
                               b.input("sin", free_type(DType::kFloat32, {0, 1, columns}))};
      b.output("y", b.op("Rotary", operands, {{"width", width}, {"interleaved", interleaved}}));
      Engine engine(b.finish());
      const std::vector inputs = {b.floats({2, 5, 3, 22}), b.floats({2, 5, 1, columns}), b.floats({5, 1, columns})};
      engine.expect_right(inputs);
      EXPECT_EQ(engine.count_steps(inputs, "Rotary"), 1);
      EXPECT_ERROR(engine.run({inputs[0], b.floats({2, 4, 1, columns}), inputs[2]}), "the rows to turn");
    }
  }
}

// Two layers that normalize first, as in a vision transformer.
ValueId encode(RandomGraph& b, ValueId x) {
  for (int layer = 0; layer < 2; ++layer) {
    const ValueId normal = b.norm(x);
    const ValueId mixed =
        b.op("Attention", {b.linear(normal, 8), b.linear(normal, 8), b.linear(normal, 8)}, {{"heads", 2}});
    x = b.op("Add", {b.linear(mixed, 8), x});
    x = b.op("Add", {b.linear(b.op("Gelu", {b.linear(b.norm(x), 20)}), 8), x});
  }
  return b.norm(x);
}

int64_t count_one_row_linears(const Graph& source) {
  const Graph graph = skip_unread_rows(source);
  return std::ranges::count_if(
      graph.body.nodes, [&](const Node& node) { return node.is("Linear") && graph.type(node.output()).dim(1) == 1; });
}

TEST(UnreadRows, TheLastLayerComputesOnlyThePositionThatIsRead) {
  for (const Integers& positions : {Integers{0}, Integers{-1}, Integers{0, 2}}) {
    RandomGraph b;
    const ValueId hidden = encode(b, b.input("x", {DType::kFloat32, Shape{kBatch, kLength, 8}}));
    for (const int64_t position : positions) b.output(text("row {}", position), b.select(hidden, 1, position));
    const Graph graph = b.finish();
    // The query, the output and the two feed-forward matrices.
    EXPECT_EQ(count_one_row_linears(graph), positions.size() == 1 ? 4 : 0);
    Engine(graph).expect_right({b.floats({3, 5, 8})});
  }
}

TEST(SkipPadding, AFunctionOfTheMaskCountsAsTheMaskOnlyIfItKeepsZerosAndOnes) {
  for (const int real : {1, 0}) {
    RandomGraph b;
    const ValueId x = b.input("x", {DType::kFloat32, Shape{kBatch, kLength, 8}});
    const ValueId mask = b.input("mask", {DType::kInt64, Shape{kBatch, kLength}});
    const ValueId visible = b.op("Equal", {mask, b.scalar(real, DType::kInt64)});
    const ValueId mixed = b.op("Attention", {b.linear(x, 8), b.linear(x, 8), b.linear(x, 8), visible},
                               {{"mask_fill", -kInfinity}, {"guard", "nan"}});
    b.output("y", b.op("Pool", {b.linear(mixed, 8), b.cast(mask, DType::kFloat32)}));
    Engine engine(b.finish());
    const std::vector inputs = {b.floats({2, 4, 8}), mask_of({"0110", "1011"})};
    engine.expect_right(inputs);
    engine.expect_right({inputs[0], mask_of({"0000", "1201"})});
    if (real == 1) {
      EXPECT_EQ(engine.choose(inputs).kept_rows, 5);
    }
  }
}

}  // namespace
}  // namespace burnish
