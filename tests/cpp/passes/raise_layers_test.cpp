#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <numbers>

#include "ir/evaluator.h"
#include "passes/raise.h"
#include "passes/simplify.h"
#include "support/graphs.h"

namespace burnish {
namespace {

using Counts = std::map<std::string, int64_t>;

/// Builds a graph of one input, as a file would give it, and checks that raising keeps its results.
class RaiseLayers : public testing::Test, public Builder {
 protected:
  void start(const Extents& shape, double size = 2) {
    static_cast<Builder&>(*this) = Builder();
    set_origin(std::make_shared<const Origin>(Origin{.ir_version = 10, .opsets = {{"", 23}}}));
    Shape declared = shape_of(shape);
    declared[0] = Dim::unknown();
    x = input("x", floats(declared));
    sample = random_tensor(shape, 9, -size, size);
  }

  ValueId number(double value) { return scalar(value, DType::kFloat32); }
  ValueId weight(const Extents& shape) { return random_weight(*this, shape, ++seed); }
  ValueId mul(ValueId a, ValueId b) { return op("Mul", {a, b}); }
  ValueId add(ValueId a, ValueId b) { return op("Add", {a, b}); }
  ValueId mean(ValueId value, const Integers& axes) {
    return op("ReduceMean", {value, axes.empty() ? ValueId::kNone : integers(axes)});
  }
  ValueId standardized(ValueId value, const Integers& axes, const Integers& variance_axes) {
    const ValueId centred = op("Sub", {value, mean(value, axes)});
    const ValueId variance = mean(op("Pow", {centred, number(2)}), variance_axes);
    return op("Div", {centred, op("Sqrt", {add(number(1e-3), variance)})});
  }

  Counts raised(ValueId result) {
    output("y", result);
    const Graph source = finish();
    graph = raise_operators(simplify(source), &report);
    EXPECT_TRUE(matches(evaluate(graph, std::vector{sample}), evaluate(source, std::vector{sample}), 2e-6));
    return report.fused;
  }

  std::string reason() const { return report.near_matches.size() == 1 ? report.near_matches[0].reason : "not one"; }

  ValueId x = ValueId::kNone;
  Tensor sample;
  uint32_t seed = 0;
  Graph graph;
  RaiseReport report;
};

TEST_F(RaiseLayers, LayerNormKeepsItsEpsilonAndFlattensItsParameters) {
  start({2, 3, 4}, 1e-2);  // So small that the epsilon decides the result.
  EXPECT_EQ(raised(add(weight({1, 1, 4}), mul(weight({1, 1, 4}), standardized(x, {-1}, {2})))),
            (Counts{{"LayerNorm", 1}}));
  EXPECT_EQ(graph.body.nodes.size(), 1);
}

TEST_F(RaiseLayers, LayerNormMayLackParametersOrSpanSeveralAxes) {
  start({2, 3, 4});
  EXPECT_EQ(raised(standardized(x, {-1}, {-1})), (Counts{{"LayerNorm", 1}}));
  start({2, 3, 4});
  EXPECT_EQ(raised(mul(standardized(x, {1, 2}, {-1, -2}), weight({3, 4}))), (Counts{{"LayerNorm", 1}}));
  EXPECT_EQ(count_nodes(graph, "Mul"), 0);
  start({2, 4, 4});
  EXPECT_EQ(raised(mul(standardized(x, {-1}, {-1}), weight({4, 1}))), (Counts{{"LayerNorm", 1}}));
  EXPECT_EQ(count_nodes(graph, "Mul"), 1);  // That scale is by row.
}

TEST_F(RaiseLayers, ANormOverOtherAxesIsLeftWithItsReason) {
  start({2, 4, 4});
  EXPECT_EQ(raised(add(mul(standardized(x, {1}, {1}), weight({4})), weight({4}))), Counts());
  EXPECT_EQ(reason(), "it is over the axes [-2], not the last");
  start({2, 4, 4});
  EXPECT_EQ(raised(mul(standardized(x, {}, {}), weight({4}))), Counts());
  EXPECT_EQ(reason(), "the size of its axis is not fixed");
  start({2, 4, 4});
  EXPECT_EQ(raised(standardized(x, {1}, {2})), Counts());
  EXPECT_EQ(reason(), "its mean and variance are over different axes");
}

TEST_F(RaiseLayers, TheSumBeforeANormCanStillBeAnOutput) {
  start({2, 3, 4});
  const ValueId sum = add(x, weight({3, 4}));
  output("sum", sum);
  EXPECT_EQ(raised(standardized(sum, {-1}, {-1})), (Counts{{"LayerNorm", 1}}));
  EXPECT_THAT(graph.output_names, testing::ElementsAre("sum", "y"));
}

TEST_F(RaiseLayers, RmsNormInEachSpellingOfItsRoot) {
  for (int spelling = 0; spelling < 3; ++spelling) {
    start({2, 3, 4});
    const ValueId spread = add(mean(mul(x, x), {-1}), number(1e-2));
    const ValueId inverse = spelling == 0   ? op("Div", {number(1), op("Sqrt", {spread})})
                            : spelling == 1 ? op("Reciprocal", {op("Sqrt", {spread})})
                                            : op("Pow", {spread, number(-0.5)});
    EXPECT_EQ(raised(mul(weight({4}), mul(x, inverse))), (Counts{{"RMSNorm", 1}}));
    EXPECT_EQ(graph.body.nodes.size(), 1);
  }
}

TEST_F(RaiseLayers, GroupNormAsPyTorchExportsIt) {
  start({2, 6, 3, 5});
  const auto each_group = [&](float value) { return constant(Constant::of(Tensor::of<float>({2}, {value, value}))); };
  const ValueId grouped = op("Reshape", {x, integers({0, 2, -1})});
  const ValueId inner = op("InstanceNormalization", {grouped, each_group(1), each_group(0)}, {{"epsilon", 0.1F}});
  const ValueId whole = op("Reshape", {inner, op("Shape", {x})});
  EXPECT_EQ(raised(add(mul(whole, weight({6, 1, 1})), weight({6, 1, 1}))), (Counts{{"GroupNorm", 1}}));
  EXPECT_EQ(graph.body.nodes.size(), 1);
}

TEST_F(RaiseLayers, GeluInAnyOrderOfItsFactors) {
  for (int order = 0; order < 4; ++order) {
    start({2, 5});
    const ValueId erf = op("Erf", {order % 2 == 0 ? op("Div", {x, number(std::numbers::sqrt2)})
                                                  : mul(number(1 / std::numbers::sqrt2), x)});
    const ValueId step = add(number(1), erf);
    const ValueId half = number(0.5);
    EXPECT_EQ(raised(order == 0   ? mul(mul(x, step), half)
                     : order == 1 ? mul(mul(half, x), step)
                     : order == 2 ? mul(x, op("Div", {step, number(2)}))
                                  : mul(add(mul(erf, half), half), x)),
              (Counts{{"Gelu", 1}}));
    EXPECT_EQ(graph.body.nodes.size(), 1);
  }
}

TEST_F(RaiseLayers, TanhGeluExpandedOrFactored) {
  for (const bool factored : {false, true}) {
    start({2, 5});
    const ValueId slope = number(0.7978845608);
    const ValueId argument = factored ? mul(mul(x, slope), add(number(1), mul(mul(number(0.044715), x), x)))
                                      : mul(slope, add(x, mul(number(0.044715), op("Pow", {x, number(3)}))));
    EXPECT_EQ(raised(mul(mul(number(0.5), x), add(op("Tanh", {argument}), number(1)))), (Counts{{"Gelu", 1}}));
    EXPECT_EQ(graph.body.nodes.at(0).attributes.string("approximate"), "tanh");
  }
}

TEST_F(RaiseLayers, AGeluWithAnotherConstantIsLeftWithItsReason) {
  start({2, 5});
  EXPECT_EQ(raised(mul(mul(x, add(op("Erf", {mul(x, number(0.7))}), number(1))), number(0.5))), Counts());
  EXPECT_THAT(reason(), testing::StartsWith("its argument is 0.7 x"));
}

TEST_F(RaiseLayers, SiluOnlyOfItsOwnInput) {
  start({2, 5});
  EXPECT_EQ(raised(mul(weight({5}), mul(op("Sigmoid", {x}), x))), (Counts{{"Silu", 1}}));
  start({2, 5});
  EXPECT_EQ(raised(mul(x, op("Sigmoid", {mul(x, number(1.702))}))), Counts());
}

TEST_F(RaiseLayers, LinearTakesItsBiasAndSharesItsMatrix) {
  start({2, 3, 16});
  const ValueId matrix = weight({16, 16});
  EXPECT_EQ(raised(op("MatMul", {add(weight({16}), op("MatMul", {x, matrix})), matrix})), (Counts{{"Linear", 2}}));
  EXPECT_EQ(graph.body.nodes.size(), 2);
  EXPECT_EQ(constant_bytes(graph), (16 * 16 + 16) * 4);
}

TEST_F(RaiseLayers, LinearFromAGemmBetweenReshapes) {
  start({2, 3, 4});
  const ValueId product =
      op("Gemm", {op("Reshape", {x, integers({-1, 4})}), weight({5, 4}), weight({5})}, {{"transB", 1}});
  EXPECT_EQ(raised(op("Reshape", {product, integers({-1, 3, 5})})), (Counts{{"Linear", 1}}));
  EXPECT_EQ(graph.body.nodes.size(), 1);
}

TEST_F(RaiseLayers, TheFusedOperatorsOfOnnxRuntime) {
  start({2, 3, 4});
  const ValueId active = op("com.microsoft.BiasGelu", {x, weight({4})});
  const Values norm = node(*find_operator("com.microsoft.SkipLayerNormalization"),
                           {active, x, weight({4}), weight({4}), weight({4})}, {{"epsilon", 0.1F}}, {}, 4);
  EXPECT_EQ(raised(op("SimplifiedLayerNormalization", {add(norm[0], norm[3]), weight({4})})),
            (Counts{{"Gelu", 1}, {"LayerNorm", 1}, {"RMSNorm", 1}}));
}

}  // namespace
}  // namespace burnish
