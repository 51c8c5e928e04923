#include <limits>

#include "compiler/engine_check.h"
#include "support/errors.h"

namespace burnish {
namespace {

class Kernels : public ::testing::TestWithParam<Isa> {
 protected:
  RandomGraph b;

  ValueId sequences(const std::string& name, int64_t width) {
    return b.input(name, {DType::kFloat32, Shape{kBatch, kLength, width}});
  }
};

INSTANTIATE_TEST_SUITE_P(EveryIsa, Kernels, ::testing::ValuesIn(supported_isas()),
                         [](const auto& info) { return to_string(info.param); });

TEST_P(Kernels, GemmOfAnyShapeWithEachEpilogue) {
  const std::vector<std::pair<int64_t, int64_t>> depths_and_widths = {
      {1, 1}, {7, 65}, {64, 64}, {1100, 130}, {33, 400}};
  for (const auto& [depth, width] : depths_and_widths) {
    RandomGraph g;
    const ValueId x = g.input("x", {DType::kFloat32, Shape{kBatch, depth}});
    const ValueId residual = g.input("residual", {DType::kFloat32, Shape{kBatch, width}});
    g.output("plain", g.linear(x, width));
    g.output("unbiased", g.linear(x, width + 3, false));
    g.output("residual", g.op("Add", {residual, g.linear(x, width)}));
    g.output("both", g.op("Add", {g.op("Gelu", {g.linear(x, width)}), residual}));
    Engine engine(g.finish(), GetParam());
    for (const int64_t rows : {0, 1, 2, 3, 4, 5, 6, 7, 13, 31, 500}) {
      const std::vector inputs = {b.floats({rows, depth}), b.floats({rows, width})};
      engine.expect_right(inputs);
      EXPECT_EQ(engine.choose(inputs).plan.steps.size(), 3);
    }
  }
}

TEST_P(Kernels, ARowsResultDoesNotDependOnItsBatch) {
  b.output("y", b.op("Gelu", {b.linear(b.input("x", {DType::kFloat32, Shape{kBatch, 900}}), 70)}));
  const Tensor batch = b.floats({450, 900});
  Engine engine(b.finish(), GetParam());
  const Tensor together = engine.run({batch})[0];
  for (int64_t rows = 1; rows <= 40; ++rows) {
    const Tensor apart = engine.run({Tensor::borrow({DType::kFloat32, {rows, 900}, batch.data})})[0];
    EXPECT_TRUE(std::ranges::equal(apart.elements<float>(), together.elements<float>().first(rows * 70))) << rows;
  }
}

TEST_P(Kernels, ActivationsAreAccurateEverywhereAndKeepNaN) {
  std::vector<float> values = {0, 1e-30F, -1e-30F, 1e-4F, 50, -50, 200, -200, 1e10F, -1e10F, -1e30F, -3e38F};
  for (int step = -9000; step <= 9000; ++step) values.push_back(static_cast<float>(step) / 1000);
  values.push_back(std::numeric_limits<float>::quiet_NaN());
  const std::vector<Tensor> inputs = {Tensor::of({std::ssize(values)}, values)};
  const std::vector<std::pair<std::string, Attributes>> functions = {
      {"Gelu", {}}, {"Gelu", {{"approximate", "tanh"}}}, {"Silu", {}}, {"Sigmoid", {}}, {"Tanh", {}}, {"Relu", {}}};
  for (const auto& [name, attributes] : functions) {
    const auto graph_in = [&](DType dtype) {
      Builder g;
      g.output("y", g.op(name, {g.cast(g.input("x", {DType::kFloat32, Shape{kLength}}), dtype)}, attributes));
      return g.finish();
    };
    const Tensor exact = evaluate(graph_in(DType::kFloat64), inputs)[0];
    const Tensor got = Engine(graph_in(DType::kFloat32), GetParam()).run(inputs)[0];
    for (int64_t i = 0; i + 1 < std::ssize(values); ++i) {
      // Three units in the last place of max(|y|, 1).
      ASSERT_NEAR(got.real_at(i), exact.real_at(i), 0x3p-23 * std::max(1.0, std::abs(exact.real_at(i))))
          << name << " of " << values[i];
    }
    EXPECT_TRUE(std::isnan(got.real_at(got.count() - 1))) << name;
  }
}

TEST_P(Kernels, AttentionOfAnySizeWithAnyMask) {
  for (const int64_t head_size : {3, 26, 32, 80}) {
    RandomGraph g;
    const TensorType rows{DType::kFloat32, Shape{kBatch, kLength, 2 * head_size}};
    const Values inputs = {g.input("q", rows), g.input("k", rows), g.input("v", rows),
                           g.input("mask", {DType::kInt64, Shape{kBatch, kLength}}), g.weight({2, 19})};
    const Attributes settings = {{"heads", 2}, {"scale", 1.5F / std::sqrt(static_cast<float>(head_size))}};
    g.output("unmasked", g.op("Attention", {inputs[0], inputs[1], inputs[2]}, settings));
    g.output("biased", g.op("Attention", inputs, settings));
    Engine engine(g.finish(), GetParam());
    for (const int64_t length : {0, 1, 5, 17, 64, 97, 200}) {
      const Extents shape = {3, length, 2 * head_size};
      const Tensor mask = b.ids({3, length}, 2);
      std::ranges::fill(mask.elements<int64_t>().first(length + length / 2), 0);  // All padding, then left padding.
      engine.expect_right({b.floats(shape), b.floats(shape), b.floats(shape), mask});
    }
  }
}

TEST_P(Kernels, AttentionOverKeysOfAnotherLength) {
  const ValueId queries = sequences("q", 32);
  const ValueId keys = b.input("k", {DType::kFloat32, Shape{kBatch, Dim::symbol("keys"), 32}});
  b.output("y",
           b.op("Attention", {queries, keys, keys, ValueId::kNone, b.weight({4, 7})}, {{"heads", 4}, {"scale", 0.3F}}));
  Engine engine(b.finish(), GetParam());
  for (const int64_t count : {0, 1, 130}) engine.expect_right({b.floats({2, 70, 32}), b.floats({2, count, 32})});
}

TEST_P(Kernels, AMildMaskFillIsOnlyABias) {
  const ValueId x = sequences("x", 4);
  const ValueId mask = b.input("mask", {DType::kInt64, Shape{kBatch, kLength}});
  b.output("y", b.op("Attention", {x, x, x, mask}, {{"mask_fill", -10000.0F}}));
  // The masked key outscores the other by far more than the fill.
  const Tensor input = Tensor::of<float>({1, 2, 4}, {1, 1, 1, 1, 9000, 9000, 9000, 9000});
  EXPECT_EQ(Engine(b.finish(), GetParam()).run({input, mask_of({"10"})})[0].real_at(0), 9000);
}

TEST_P(Kernels, LayerNormOfSumsAndLookUps) {
  for (const int64_t width : {5, 64, 77}) {
    RandomGraph g;
    const ValueId ids = g.input("ids", {DType::kInt64, Shape{kBatch, kLength}});
    const ValueId words = g.op("Gather", {g.weight({50, width}), ids});
    const ValueId places = g.op("Gather", {g.weight({300, width}), g.unsqueeze(g.positions(ids, 1), {0})});
    g.output("y", g.norm(g.op("Add", {g.op("Add", {words, g.weight({width})}), places})));
    Engine engine(g.finish(), GetParam());
    const std::vector inputs = {b.ids({3, 211}, 50)};
    engine.expect_right(inputs);
    EXPECT_EQ(engine.count_steps(inputs, "Elementwise"), 0);
    engine.expect_right({Tensor::of<int64_t>({1, 2}, {-1, -50})});
    EXPECT_ERROR(engine.run({Tensor::of<int64_t>({1, 2}, {0, 50})}), "the index 50 is out of range");
  }
}

TEST_P(Kernels, LayerNormOfRowsFarFromZero) {
  b.output("y", b.op("LayerNorm", {sequences("x", 4), b.weight({4}, 0, 1), b.weight({4}, 0, 0)}));
  Engine(b.finish(), GetParam()).expect_right({Tensor::of<float>({1, 1, 4}, {10001, 10002, 10003, 10006})});
}

TEST_P(Kernels, EveryPoolingMode) {
  const ValueId x = sequences("x", 21);
  const ValueId weights = b.input("weights", {DType::kInt64, Shape{kBatch, kLength}});
  for (const char* mode : {"mean", "mean_sqrt", "max", "first", "last"}) {
    b.output(mode, b.op("Pool", {x, weights}, {{"mode", mode}}));
  }
  Engine engine(b.finish(), GetParam());
  engine.expect_right({b.floats({4, 5, 21}), mask_of({"11100", "00011", "01010", "12340"})});
  engine.expect_right({b.floats({1, 3, 21}), mask_of({"000"})});
}

TEST(Planner, OutputsThatShareMemoryAreEachTheCallersOwn) {
  RandomGraph b;
  const ValueId x = b.input("x", {DType::kFloat32, Shape{kBatch, 4}});
  const ValueId y = b.linear(x, 6);
  b.output("input", x);
  b.output("constant", b.weight({30}));
  b.output("view", b.unsqueeze(y, {1}));
  b.output("y", y);
  Engine engine(b.finish());
  const std::vector inputs = {b.floats({3, 4})};
  engine.expect_right(inputs);
  const std::vector<Tensor> results = engine.run(inputs);
  EXPECT_NE(results[0].data, inputs[0].data);
  EXPECT_NE(results[2].data, results[3].data);
}

TEST(Planner, AnOperatorWithoutAKernelFallsBackToItsDecomposition) {
  RandomGraph b;
  const ValueId x = b.input("x", {DType::kFloat32, Shape{kBatch, 4}});
  b.output("by_itself", b.op("Linear", {x, x}));
  b.output("in_double", b.op("Gelu", {b.cast(x, DType::kFloat64)}));
  Engine(b.finish()).expect_right({b.floats({3, 4})});
}

TEST(Planner, SizesThatWereOnlyAssumedEqualAreComparedOnEachCall) {
  RandomGraph data;
  const auto run = [&](std::string_view op, const Attributes& attributes, const Shape& second, const Extents& given) {
    Builder b;
    const Values inputs = {b.input("a", {DType::kFloat32, Shape{kBatch, 4}}), b.input("b", {DType::kFloat32, second})};
    b.output("y", b.op(op, inputs, attributes));
    Engine(b.finish()).run({data.floats({2, 4}), data.floats(given)});
  };
  EXPECT_ERROR(run("Concat", {{"axis", 1}}, {kLength, 4}, {900, 4}), "disagree on an axis that is not joined");
  EXPECT_ERROR(run("Add", {}, {900, 4}, {900, 4}), "[2, 4] and [900, 4] do not broadcast");
  EXPECT_ERROR(run("MatMul", {}, {kLength, 3}, {1, 3}), "disagree on the inner size");

  Builder b;
  b.output("y", b.op("Squeeze", {b.input("x", {DType::kFloat32, Shape{kBatch, 4}}), b.integers({0})}));
  EXPECT_ERROR(Engine(b.finish()).run({data.floats({0, 4})}), "a squeezed axis");
}

TEST(Planner, AMatrixWithNoColumns) {
  RandomGraph b;
  b.output("y", b.linear(b.linear(b.input("x", {DType::kFloat32, Shape{kBatch, 4}}), 8), 0));
  Engine(b.finish()).expect_right({b.floats({3, 4})});
}

TEST(Planner, AnUnknownOperatorIsNamedAtLoad) {
  Builder b;
  const TensorType type{DType::kFloat32, Shape{2}};
  b.output("y", b.foreign("acme", "Frobnicate", {b.input("x", type)}, {}, {type})[0]);
  EXPECT_ERROR(Engine(b.finish()), "the engine does not implement the operator Frobnicate");
}

}  // namespace
}  // namespace burnish
