#include <limits>

#include "compiler/engine_check.h"

namespace burnish {
namespace {

class MathKernels : public ::testing::TestWithParam<Isa> {
 protected:
  RandomGraph b;

  void SetUp() override { b.set_origin(std::make_shared<Origin>()); }
  ValueId unranked(const std::string& name, DType dtype = DType::kFloat32) { return b.input(name, {dtype}); }
  void output(ValueId value) { b.output(text("y{}", b.graph().output_names.size()), value); }
};

INSTANTIATE_TEST_SUITE_P(EveryIsa, MathKernels, ::testing::ValuesIn(supported_isas()),
                         [](const auto& info) { return to_string(info.param); });

void expect_exact(Engine& engine, const Graph& graph, const std::vector<Tensor>& inputs) {
  EXPECT_TRUE(matches(engine.run(inputs), evaluate(graph, inputs))) << "on " << to_string(inputs[0].shape);
}

int64_t count_references(Engine& engine, const std::vector<Tensor>& inputs) {
  return std::ranges::count_if(engine.choose(inputs).plan.steps,
                               [](const Plan::Step& step) { return step.kernel && step.kernel->is_reference(); });
}

const std::vector<std::pair<Extents, Extents>> kProductShapes = {
    {{5}, {5}},           {{300}, {2, 300, 270}},  {{3, 270, 37}, {37}},      {{2, 1, 7, 9}, {3, 9, 17}},
    {{4, 3, 8}, {8, 64}}, {{200, 530}, {530, 70}}, {{3, 1, 20}, {3, 20, 5}},  {{13, 1}, {2, 1, 16}},
    {{2, 0}, {0, 3}},     {{0, 4}, {4, 3}},        {{5, 31}, {1, 1, 31, 130}}};

TEST_P(MathKernels, MatMulOfAnyRanks) {
  output(b.op("MatMul", {unranked("left"), unranked("right")}));
  Engine engine(b.finish(), GetParam());
  for (const auto& [left, right] : kProductShapes) engine.expect_right({b.floats(left), b.floats(right)});
  EXPECT_EQ(count_references(engine, {b.floats({5}), b.floats({5})}), 0);
}

TEST_P(MathKernels, MatMulTakesInTransposesAndPacksConstants) {
  const std::vector<std::array<int64_t, 3>> sizes = {{1, 1, 1}, {1, 40, 70}, {70, 40, 1}, {9, 1, 9}, {20, 301, 67}};
  for (const auto& [rows, depth, columns] : sizes) {
    for (int form = 0; form < 8; ++form) {
      RandomGraph g;
      const auto operand = [&](const char* name, Extents shape, bool transposed, bool constant) {
        if (transposed) std::swap(shape[1], shape[2]);
        const ValueId value = constant ? g.weight(shape) : g.input(name, {DType::kFloat32, shape_of(shape)});
        return transposed ? g.op("Transpose", {value}, {{"perm", Integers{0, 2, 1}}}) : value;
      };
      g.output("y", g.op("MatMul", {operand("left", {2, rows, depth}, (form & 1) != 0, false),
                                    operand("right", {2, depth, columns}, (form & 2) != 0, (form & 4) != 0)}));
      const Graph graph = g.finish();
      std::vector<Tensor> inputs;
      for (const ValueId input : graph.body.inputs) inputs.push_back(b.floats(*extents_of(graph.type(input).dims())));
      Engine engine(graph, GetParam());
      engine.expect_right(inputs);
      EXPECT_EQ(engine.choose(inputs).plan.steps.size(), 1);
    }
  }
}

TEST_P(MathKernels, GemmScalesAndAdds) {
  const Values inputs = {unranked("a"), unranked("b"), unranked("c")};
  output(b.op("Gemm", inputs, {{"transA", 1}, {"transB", 1}, {"alpha", 0.5F}, {"beta", -2.0F}}));
  output(b.op("Gemm", {inputs[0], inputs[1]}, {{"transA", 1}, {"transB", 1}, {"alpha", 3.0F}}));
  Engine engine(b.finish(), GetParam());
  for (const Extents& addend : {Extents{}, Extents{19}, Extents{7, 1}, Extents{7, 19}}) {
    const std::vector feeds = {b.floats({33, 7}), b.floats({19, 33}), b.floats(addend)};
    engine.expect_right(feeds);
    EXPECT_EQ(count_references(engine, feeds), 0);
  }
}

TEST_P(MathKernels, EinsumOfTwoOperandsIsAMatMul) {
  const std::vector<std::tuple<std::string, Extents, Extents>> cases = {
      {"bhqd,bhkd->bhqk", {2, 3, 7, 9}, {2, 3, 20, 9}},
      {"bqc,bchw->bqhw", {2, 5, 8}, {2, 8, 3, 17}},
      {"bqhd,hde->ebq", {2, 5, 3, 4}, {3, 4, 7}},
      {"...ij,...j", {2, 1, 3, 5}, {4, 5}},
      {"i,j->ji", {5}, {19}},
      {"ij,kj->", {3, 4}, {5, 4}},
      {"ab,ab->ab", {3, 1}, {3, 4}},
      {"abc,bcd->ad", {0, 2, 3}, {2, 3, 4}}};
  for (const auto& [equation, left, right] : cases) {
    Builder g;
    g.output("y", g.op("Einsum",
                       {g.input("left", {DType::kFloat32, shape_of(left)}),
                        g.input("right", {DType::kFloat32, shape_of(right)})},
                       {{"equation", equation}}));
    Engine engine(g.finish(), GetParam());
    const std::vector inputs = {b.floats(left), b.floats(right)};
    engine.expect_right(inputs);
    EXPECT_EQ(engine.count_steps(inputs, "Einsum"), 0) << equation;
  }
}

TEST_P(MathKernels, IntegerProductsAreExactAtTheExtremes) {
  for (const DType left_type : {DType::kUint8, DType::kInt8}) {
    for (const DType right_type : {DType::kUint8, DType::kInt8}) {
      // Half of the bytes are at the ends of their range, where a pair of products overflows 16 bits.
      const auto bytes = [&](const Extents& shape, DType dtype) {
        return Tensor::cast_of(b.floats(shape, 200), dtype);
      };
      RandomGraph g;
      g.set_origin(std::make_shared<Origin>());
      const ValueId left = g.input("left", {left_type});
      const ValueId right = g.input("right", {right_type});
      const ValueId left_zero = g.input("zero", {left_type, Shape{}});
      const auto constant = [&](const Extents& shape) { return g.constant(Constant::of(bytes(shape, right_type))); };
      g.output("plain", g.op("MatMulInteger", {left, right}));
      g.output("shifted", g.op("MatMulInteger", {left, right, left_zero, constant({})}));
      const ValueId rows = g.input("rows", {left_type, Shape{kBatch, 301}});
      g.output("packed", g.op("MatMulInteger", {rows, constant({301, 70}), left_zero, constant({70})}));
      const Graph graph = g.finish();
      Engine engine(graph, GetParam());
      for (const auto& [left_shape, right_shape] : kProductShapes) {
        const std::vector inputs = {bytes(left_shape, left_type), bytes(right_shape, right_type), bytes({}, left_type),
                                    bytes({b.between(0, 20), 301}, left_type)};
        expect_exact(engine, graph, inputs);
        EXPECT_EQ(count_references(engine, inputs), 0);
      }
    }
  }
}

TEST_P(MathKernels, QuantizationIsExact) {
  const ValueId x = b.input("x", {DType::kFloat32, Shape{kBatch, 5, 7}});
  for (const ValueId value : b.node(*find_operator("DynamicQuantizeLinear"), {x})) output(value);
  for (const DType dtype : {DType::kUint8, DType::kInt8}) {
    for (const auto& [shape, axis] : {std::pair{Extents{}, 1}, {Extents{5}, 1}, {Extents{7}, -1}}) {
      const ValueId scale = shape.rank() == 0 ? b.scalar(0.25, DType::kFloat32) : b.weight(shape, 0.01F, 0.05F);
      const ValueId zero = b.constant(Constant::of(Tensor::cast_of(b.ids(shape, 100), dtype)));
      const ValueId bytes = b.op("QuantizeLinear", {x, scale, zero}, {{"axis", axis}});
      output(bytes);
      output(b.op("DequantizeLinear", {bytes, scale, zero}, {{"axis", axis}}));
    }
  }
  const Graph graph = b.finish();
  Engine engine(graph, GetParam());
  for (const int64_t batch : {0, 1, 1001}) expect_exact(engine, graph, {b.floats({batch, 5, 7}, 9, 2)});
  expect_exact(engine, graph, {b.floats({2, 5, 7}, 1e-30F, 0)});
  const Tensor special = Tensor::of({1, 5, 7}, std::vector(35, 0.0F));
  expect_exact(engine, graph, {special});
  for (int i = 0; i < 35; ++i) special.elements<float>()[i] = static_cast<float>(i - 17) / 8;  // Ties.
  expect_exact(engine, graph, {special});
  special.elements<float>()[9] = std::numeric_limits<float>::quiet_NaN();
  expect_exact(engine, graph, {special});
  EXPECT_EQ(count_references(engine, {special}), 0);
}

TEST_P(MathKernels, OnlyGatheredRowsAreDequantized) {
  const ValueId ids = b.input("ids", {DType::kInt64, Shape{kBatch, kLength}});
  const ValueId table = b.constant(Constant::of(Tensor::cast_of(b.ids({50, 9}, 256), DType::kUint8)));
  for (const auto& [shape, axis] : {std::pair{Extents{}, 1}, {Extents{50}, 0}, {Extents{9}, 1}}) {
    const ValueId zero = b.constant(Constant::of(Tensor::cast_of(b.ids(shape, 256), DType::kUint8)));
    output(b.op("Gather", {b.op("DequantizeLinear", {table, b.weight(shape), zero}, {{"axis", axis}}), ids}));
  }
  const Graph graph = b.finish();
  Engine engine(graph, GetParam());
  const std::vector inputs = {b.ids({2, 3}, 50)};
  expect_exact(engine, graph, inputs);
  for (const Plan::Step& step : engine.choose(inputs).plan.steps) {
    if (step.label == "Gather") continue;
    const Plan::Result& result = step.results[0];
    EXPECT_FALSE(result.dtype == DType::kFloat32 && result.shape->size() == 2 && !step.label.empty()) << step.label;
  }
}

TEST_P(MathKernels, NoiseIsNormalAndNewOnEachCall) {
  output(b.op("RandomNormalLike", {unranked("x")}, {{"mean", 3.0F}, {"scale", 2.0F}}));
  Engine engine(b.finish(), GetParam());
  const std::vector inputs = {Tensor::allocate(DType::kFloat32, {100003})};
  std::vector<double> draws = values_of(engine.run(inputs)[0]);
  EXPECT_NE(draws, values_of(engine.run(inputs)[0]));
  EXPECT_EQ(count_references(engine, inputs), 0);
  // Unseeded by nature. Each bound is exceeded by chance less than once in 1e12 runs.
  const auto count = static_cast<double>(draws.size());
  double correlation = 0;
  for (size_t i = 1; i < draws.size(); ++i) correlation += (draws[i] - 3) * (draws[i - 1] - 3) / 4 / count;
  EXPECT_LT(std::abs(correlation), 8 / std::sqrt(count));
  std::ranges::sort(draws);
  for (size_t i = 0; i < draws.size(); i += 100) {
    const double share_below = std::erfc((3 - draws[i]) / 2 / std::sqrt(2)) / 2;
    ASSERT_NEAR(share_below, static_cast<double>(i) / count, 4 / std::sqrt(count));
  }
}

TEST_P(MathKernels, ReductionsOverEverySetOfAxes) {
  const Values operands = {unranked("x"), b.input("axes", {DType::kInt64, Shape{kLength}})};
  for (const char* name : {"ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceL2", "ReduceSumSquare"}) {
    output(b.op(name, operands, {{"keepdims", 0}}));
  }
  output(b.op("ReduceL2", operands, {{"noop_with_empty_axes", 1}}));
  Engine engine(b.finish(), GetParam());
  for (const Extents& shape : {Extents{3, 37, 2, 45}, Extents{70, 1, 3, 1}, Extents{1, 2, 1, 4100}}) {
    for (int set = 0; set < 16; ++set) {
      Integers axes;
      for (int axis = 0; axis < 4; ++axis) {
        if ((set >> axis & 1) != 0) axes.push_back(axis % 2 == 0 ? axis : axis - 4);
      }
      const std::vector inputs = {b.floats(shape, 1, 0.5F), Tensor::of({std::ssize(axes)}, axes)};
      engine.expect_right(inputs);
      EXPECT_EQ(count_references(engine, inputs), 0);
    }
  }
}

TEST_P(MathKernels, ReductionsOfLongEmptyAndUndefinedLines) {
  const ValueId x = unranked("x");
  for (const char* name : {"ReduceSum", "ReduceMax", "ReduceMin"}) output(b.op(name, {x, b.integers({0})}));
  Engine engine(b.finish(), GetParam());
  engine.expect_right({b.floats({0, 3})});
  for (const Extents& shape : {Extents{600000}, Extents{300000, 2}}) {
    const Tensor tenths = Tensor::of(shape, std::vector(600000, 0.1F));
    // Added one after another, these are wrong in the third digit.
    EXPECT_NEAR(engine.run({tenths})[0].real_at(0) / static_cast<double>(shape[0]), 0.1, 1e-7);
    tenths.elements<float>()[1234] = std::numeric_limits<float>::quiet_NaN();
    for (const Tensor& result : engine.run({tenths})) EXPECT_TRUE(std::isnan(result.real_at(0)));
  }
}

TEST_P(MathKernels, SoftmaxOnAnyAxis) {
  const ValueId x = unranked("x");
  for (const int64_t axis : {0, 1, -1}) {
    for (const char* name : {"Softmax", "LogSoftmax"}) output(b.op(name, {x}, {{"axis", axis}}));
  }
  Engine engine(b.finish(), GetParam());
  for (const Extents& shape : {Extents{1, 1}, Extents{3, 0, 2}, Extents{2, 45, 7}, Extents{40, 3, 301}}) {
    engine.expect_right({b.floats(shape, 8, -1000)});
  }
  const Tensor masked = b.floats({5, 9});
  masked.elements<float>()[3] = -std::numeric_limits<float>::infinity();
  engine.expect_right({masked});
  EXPECT_EQ(engine.run({masked})[4].real_at(3), 0);
  EXPECT_EQ(count_references(engine, {masked}), 0);
}

}  // namespace
}  // namespace burnish
