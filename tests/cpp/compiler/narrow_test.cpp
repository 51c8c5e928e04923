// QuantizedLinear's kernels against its decomposition, on every instruction set.
#include "compiler/engine_check.h"
#include "ir/ops/quantized_linear.h"
#include "passes/precision/narrow_linears.h"
#include "support/graphs.h"

namespace burnish {
namespace {

class NarrowKernels : public ::testing::TestWithParam<Isa> {};
INSTANTIATE_TEST_SUITE_P(EveryIsa, NarrowKernels, ::testing::ValuesIn(supported_isas()),
                         [](const auto& info) { return to_string(info.param); });

const std::vector<LinearFormat> kFormats = {{},
                                            {.rotates = false},
                                            {.block_size = 64},
                                            {DType::kInt4, DType::kInt8, 32},
                                            {.weights = DType::kInt4},
                                            {.bits = 5},
                                            {.bits = 6},
                                            {.block_size = 32, .bits = 6},
                                            {DType::kInt4, DType::kFloat32, 32, false},
                                            {DType::kInt8, DType::kFloat32, 0, false},
                                            {DType::kFloat16, DType::kFloat32},
                                            {DType::kBFloat16, DType::kFloat32},
                                            {DType::kBFloat16, DType::kBFloat16}};

Graph narrowed(const Graph& graph, const LinearFormat& format) {
  ThreadPool pool(1);
  const std::vector<Layer> layers = layers_of(graph);
  std::vector<const Layer*> all;
  NarrowLinears made;
  for (const Layer& layer : layers) {
    all.push_back(&layer);
    const size_t width = graph.type(layer.input).fixed(-1);
    const bool measured = format.activations == DType::kInt8 && layer.kind == Layer::Kind::kLinear;
    const InputMoments moments{100, std::vector(width, 1.0F), std::vector(width, 2.0F), std::vector(width, 3.0F)};
    made.merge(narrow_layer(graph, layer, format, measured ? &moments : nullptr, pool));
  }
  return with_narrow_linears(graph, all, made);
}

// An element that lies on the edge between two levels may go either way, which moves its whole row a little.
void expect_alike(const Tensor& actual, const Tensor& expected) {
  ASSERT_TRUE(matches(actual, expected, 0.02));
  const int64_t width = expected.shape.back();
  const int64_t rows = expected.count() / width;
  int64_t moved = 0;
  for (int64_t row = 0; row < rows; ++row) {
    const auto of = [&](const Tensor& all) { return TensorView{all.dtype, {width}, all.bytes() + row * width * 4}; };
    moved += matches(of(actual), of(expected), 1e-4) ? 0 : 1;
  }
  EXPECT_LE(moved, rows / 10) << "of " << rows << " rows";
}

TEST_P(NarrowKernels, MatchTheDecompositionAtAnySize) {
  for (const auto& [depth, width] : {std::pair{1, 3}, {40, 70}, {256, 64}, {800, 17}}) {
    RandomGraph b;
    const ValueId x = b.input("x", floats({kLength, depth}));
    const ValueId residual = b.input("residual", floats({kLength, width}));
    b.output("plain", b.linear(x, width, false));
    b.output("fused", b.op("Add", {b.op("Gelu", {b.linear(x, width)}), residual}));
    const Graph source = b.finish();
    for (const LinearFormat& format : kFormats) {
      const Graph graph = narrowed(source, format);
      Engine engine(graph, GetParam());
      for (const int64_t rows : {1, 4, 11, 104}) {
        SCOPED_TRACE(text("{} x {} x {}, {} by {}", rows, depth, width, format.activations, format.weights));
        const std::vector inputs = {b.floats({rows, depth}), b.floats({rows, width})};
        const std::vector<Tensor> actual = engine.run(inputs);
        const std::vector<Tensor> expected = evaluate(graph, inputs);
        for (size_t output = 0; output < actual.size(); ++output) expect_alike(actual[output], expected[output]);
        EXPECT_EQ(engine.count_steps(inputs, "PackedGemm"), 2);
      }
    }
  }
}

TEST_P(NarrowKernels, TakeOffEachBlocksZeroPoint) {
  for (const int64_t bits : {4, 5, 6, 8}) {
    for (const auto& [activations, block] : {std::pair{"float32", 16}, {"int8", 16}, {"int8", 32}, {"int8", 0}}) {
      RandomGraph b;
      const Extents per_block = {21, block == 0 ? 1 : 96 / block};
      const auto stored = [&](const Tensor& tensor) { return b.constant(Constant::of(tensor)); };
      b.output(
          "y",
          b.op("QuantizedLinear",
               {b.input("x", floats({kLength, 96})), stored(random_tensor({21, 12 * bits}, 1, 0, 255, DType::kUint8)),
                ValueId::kNone, b.weight(per_block), stored(random_tensor(per_block, 2, 0, 1 << bits))},
               {{"bits", bits}, {"block_size", block}, {"activation_block", block}, {"activations", activations}}));
      const Graph graph = b.finish();
      for (const int64_t rows : {2, 31}) {
        const std::vector inputs = {b.floats({rows, 96})};
        expect_alike(Engine(graph, GetParam()).run(inputs)[0], evaluate(graph, inputs)[0]);
      }
    }
  }
}

// Every weight has the same size, and the input has their signs or the opposite ones.
TEST_P(NarrowKernels, NeverSaturate) {
  for (const int64_t limit : {0, 160, 300}) {
    for (const int size : {50, 51, 127}) {
      for (const auto& signs : {std::vector{1, 1}, {-1, -1}, {1, -1}}) {
        std::vector<uint8_t> weights(64);
        std::vector<float> rows(128);
        for (size_t i = 0; i < 64; ++i) {
          weights[i] = 128 + size * signs[i % 2];
          rows[64 + i] = -(rows[i] = static_cast<float>(signs[i % 2]));
        }
        Builder b;
        b.output("y", b.op("QuantizedLinear",
                           {b.input("x", floats({kLength, 64})), b.constant(Constant::of(Tensor::of({1, 64}, weights))),
                            ValueId::kNone, b.constant(Constant::of(Tensor::of<float>({1, 1}, {1})))},
                           {{"activations", "int8"}, {"norm_limit", limit}}));
        const auto exact = static_cast<float>(64 * size);
        // One is half a level from the nearest at most, and there are at least 40 levels.
        EXPECT_TRUE(matches(Engine(b.finish(), GetParam()).run({Tensor::of({2, 64}, rows)})[0],
                            Tensor::of<float>({2, 1}, {exact, -exact}), 0.5 / 40));
      }
    }
  }
}

TEST_P(NarrowKernels, NeverSaturateOnTheLargestPackedWeights) {
  for (const int64_t bits : {4, 5, 6}) {
    for (const int64_t limit : {0, 160, 300}) {
      Builder b;
      const auto stored = [&](const Tensor& tensor) { return b.constant(Constant::of(tensor)); };
      b.output("y", b.op("QuantizedLinear",
                         {b.input("x", floats({kLength, 64})),
                          stored(Tensor::of({1, 8 * bits}, std::vector<uint8_t>(8 * bits))), ValueId::kNone,
                          stored(Tensor::of<float>({1, 1}, {1}))},
                         {{"activations", "int8"}, {"bits", bits}, {"norm_limit", limit}}));
      EXPECT_TRUE(matches(Engine(b.finish(), GetParam()).run({Tensor::of({1, 64}, std::vector(64, -1.0F))})[0],
                          Tensor::of<float>({1, 1}, {static_cast<float>(64 << (bits - 1))}), 0.5 / 40));
    }
  }
}

TEST_P(NarrowKernels, GateAndEncodeInOneStep) {
  for (const int64_t inner : {96, 384}) {
    RandomGraph b;
    const ValueId x = b.norm(b.input("x", floats({kLength, 64})));
    b.output("y", b.linear(b.op("Mul", {b.op("Silu", {b.linear(x, inner)}), b.linear(x, inner)}), 64));
    const Graph source = b.finish();
    for (const LinearFormat& format : kFormats) {
      const Graph graph = narrowed(source, format);
      Engine engine(graph, GetParam());
      for (const int64_t rows : {1, 100}) {
        const std::vector inputs = {b.floats({rows, 64})};
        const bool is_padded = format.block_size > 0 && inner % format.block_size != 0;
        EXPECT_EQ(engine.count_steps(inputs, "EncodeRows"), is_padded ? 1 : 0);
        EXPECT_EQ(engine.count_steps(inputs, "PackedGemm"), 2);
        EXPECT_TRUE(matches(engine.run(inputs), Engine(graph, GetParam(), false).run(inputs), 2e-3));
      }
    }
  }
}

TEST_P(NarrowKernels, ReadATiedTableFromTheOutputLayersWeights) {
  for (const int64_t width : {40, 128}) {
    RandomGraph b;
    const ValueId table = b.weight({70, width});
    const ValueId rows = b.op("Gather", {table, b.input("ids", {DType::kInt32, Shape{kLength}})});
    b.output("rows", rows);
    b.output("logits", b.op("Linear", {rows, table}));
    const Graph source = b.finish();
    const std::vector inputs = {Tensor::of<int32_t>({5}, {0, 69, 17, -1, 64})};
    for (const LinearFormat& format : kFormats) {
      const Graph graph = narrowed(source, format);
      const auto is_table = [](const Value& value) {
        return value.constant && value.constant->shape().rank() == 2 && value.constant->columns() > 4;
      };
      EXPECT_EQ(std::ranges::count_if(graph.values, is_table), 1);
      Engine engine(graph, GetParam());
      EXPECT_EQ(engine.count_steps(inputs, "PackedGather"), 1);
      const Tensor found = engine.run(inputs)[0];
      EXPECT_TRUE(matches(found, evaluate(graph, inputs)[0], 1e-6));
      // A step is about twice the largest weight over the number of levels. Rotated errors add up to a few of those.
      const int64_t bits = format.bits > 0 ? format.bits : std::min(bit_width(format.weights), 7);
      EXPECT_TRUE(matches(found, evaluate(source, inputs)[0], 4.0 / (1 << bits)));
      EXPECT_THROW(engine.run({Tensor::of<int32_t>({1}, {70})}), Error);
    }
  }
}

TEST(WeightCodes, FillEveryBitOfARowExactlyOnce) {
  for (const int64_t bits : {4, 5, 6, 8}) {
    const auto largest = static_cast<uint8_t>((1 << bits) - 1);
    std::vector<uint8_t> all(8 * bits);
    for (int64_t index = 0; index < 64; ++index) {
      for (int value = 0; value <= largest; ++value) {
        std::vector<uint8_t> row(8 * bits);
        ops::put_weight(row.data(), index, bits, static_cast<uint8_t>(value));
        for (int64_t other = 0; other < 64; ++other) {
          ASSERT_EQ(ops::get_weight(row.data(), other, bits), other == index ? value : 0) << bits << " " << index;
        }
      }
      ops::put_weight(all.data(), index, bits, largest);
    }
    EXPECT_EQ(all, std::vector<uint8_t>(8 * bits, 0xFF));
  }
}

Graph encoder_layer(RandomGraph& b, int64_t width, int64_t heads) {
  const ValueId x = b.norm(b.input("x", floats({kBatch, kLength, width})));
  const ValueId mask = b.input("mask", {DType::kInt64, Shape{kBatch, kLength}});
  const ValueId mixed = b.op("Attention", {b.linear(x, width), b.linear(x, width), b.linear(x, width), mask},
                             {{"heads", heads}, {"scale", 0.2F}, {"mask_fill", -3e38F}});
  const ValueId y = b.norm(b.op("Add", {b.linear(mixed, width), x}));
  const ValueId z = b.op("Add", {b.linear(b.op("Gelu", {b.linear(y, 3 * width)}), width), y});
  b.output("pooled", b.op("Pool", {z, mask}));
  return b.finish();
}

TEST_P(NarrowKernels, AreEncodedByTheKernelThatMakesTheirInput) {
  for (const auto& [width, heads] : {std::pair{128, 4}, {96, 2}}) {
    RandomGraph b;
    const Graph source = encoder_layer(b, width, heads);
    const std::vector inputs = {b.floats({2, 70, width}), mask_of({std::string(70, '1'), std::string(70, '1')})};
    for (const LinearFormat& format : {kFormats[0], kFormats[3], kFormats.back()}) {
      const Graph graph = narrowed(source, format);
      Engine engine(graph, GetParam());
      EXPECT_EQ(engine.count_steps(inputs, "EncodeRows"), 0);
      EXPECT_EQ(engine.count_steps(inputs, "PackedGemm"), 4);
      EXPECT_TRUE(matches(engine.run(inputs), Engine(graph, GetParam(), false).run(inputs), 2e-3));
    }
  }
}

TEST_P(NarrowKernels, GiveARowTheSameBitsInAnyBatch) {
  RandomGraph b;
  const Graph source = encoder_layer(b, 64, 2);
  for (const LinearFormat& format : kFormats) {
    Engine engine(narrowed(source, format), GetParam());
    const Tensor batch = b.floats({3, 50, 64}, 100);
    const Tensor alone = b.floats({1, 7, 64});
    std::ranges::copy(alone.elements<float>(), batch.elements<float>().begin() + 50 * 64);
    const std::string full(50, '1');
    const Tensor together = engine.run({batch, mask_of({full, "1111111" + std::string(43, '0'), full})})[0];
    EXPECT_TRUE(matches({DType::kFloat32, {1, 64}, together.elements<float>().data() + 64},
                        engine.run({alone, mask_of({"1111111"})})[0]));
  }
}

TEST_P(NarrowKernels, KeepWhatIsNotFiniteToItsOwnRow) {
  RandomGraph b;
  b.output("y", b.linear(b.input("x", floats({kLength, 64})), 4));
  const Graph source = b.finish();
  const Tensor x = b.floats({4, 64});
  x.elements<float>()[3] = std::nanf("");
  x.elements<float>()[64 + 40] = INFINITY;
  std::fill_n(x.elements<float>().begin() + 128, 64, 0);
  for (const LinearFormat& format : kFormats) {
    const std::vector<double> y = values_of(Engine(narrowed(source, format), GetParam()).run({x})[0]);
    for (size_t i = 0; i < y.size(); ++i) EXPECT_EQ(std::isfinite(y[i]), i >= 8) << i;
  }
}

TEST(QuantizedLinear, OfSizesThatDoNotFitIsRefusedInAnImportedGraph) {
  for (const Attributes& wrong :
       {Attributes{{"block_size", 64}}, {{"block_size", 32}, {"bits", 4}}, {{"block_size", 32}, {"rotation", 0}}}) {
    RandomGraph b;
    b.set_origin(std::make_shared<Origin>());
    const ValueId weights = b.constant(Constant::of(random_tensor({4, 64}, 1, 0, 255, DType::kUint8)));
    b.output("y", b.op("QuantizedLinear",
                       {b.input("x", floats({kLength, 64})), weights, ValueId::kNone, b.weight({4, 2})}, wrong));
    const Graph graph = b.finish();
    EXPECT_THROW(Engine(graph).run({b.floats({1, 64})}), Error);
  }
}

}  // namespace
}  // namespace burnish
