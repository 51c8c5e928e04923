#include <limits>

#include "passes/simplify_check.h"

namespace burnish {
namespace {

constexpr int64_t kFree = Imported::kFree;
constexpr int64_t kEnd = std::numeric_limits<int64_t>::max();

TEST(Simplify, RemovesNodesThatChangeNothing) {
  Imported g;
  ValueId x = g.op("Identity", {g.data({kFree, 4})});
  x = g.op("Dropout", {g.op("Cast", {x}, {{"to", 1}}), g.real(0.5)});
  x = g.op("Expand", {g.transpose(g.reshape(x, {-1, 4}), {0, 1}), g.integers({1, 4})});
  x = g.op("Pad", {g.slice(x, 0, 0, kEnd), g.integers({0, 0, 0, 0})});
  x = g.op("Sum", {g.op("Concat", {g.op("Tile", {x, g.integers({1, 1})})})});
  x = g.node(*find_operator("Split"), {x, g.integers({4})}, {{"axis", 1}}, {}, 1)[0];
  x = g.op("Div", {g.op("Mul", {g.real(1), g.op("Add", {x, g.weight({4}, 0, 0)})}), g.real(1)});
  x = g.op("Where", {g.scalar(0, DType::kBool), g.real(7), g.op("CastLike", {x, g.real(2)})});
  const ValueId flags = g.op("Not", {g.op("Not", {g.data({4}, DType::kBool)})});
  EXPECT_EQ(left_of(g.returning({x, flags})), "");
}

TEST(Simplify, KeepsNodesThatOnlyLookNeedless) {
  Imported g;
  const ValueId x = g.data({kFree, 1});
  EXPECT_EQ(left_of(g.returning({g.op("Add", {x, g.weight({4}, 0, 0)}), g.op("Mul", {x, g.real(0)}),
                                 g.op("Sub", {g.real(0), x}), g.slice(x, 0, -1, -kEnd, -1), g.slice(x, 0, 0, 5),
                                 g.op("Where", {g.scalar(1, DType::kBool), x, g.weight({4})})})),
            "Add Mul Sub Slice Slice Where");
}

TEST(Simplify, LeavesRandomNodesPresetsAndForeignNodes) {
  Imported g;
  const ValueId preset = g.input("gain", floats({2}), std::nullopt, Constant::of(random_tensor({2}, 1, 1, 1)));
  const ValueId noise = g.op("Add", {g.op("RandomNormalLike", {g.weight({2})}), g.op("RandomNormalLike", {preset})});
  const ValueId dropped = g.op("Dropout", {g.op("Mul", {noise, preset}), g.real(0.5), g.scalar(1, DType::kBool)});
  const ValueId unknown = g.foreign("acme", "Blur", {g.weight({2})}, {}, {{DType::kFloat32}})[0];
  const ValueId moved = g.transpose(g.op("Reshape", {g.op("Squeeze", {unknown}), g.op("Shape", {unknown})}), {});
  const Graph graph = g.returning({dropped, g.slice(g.slice(g.unsqueeze(moved, {0}), 0, 0, 1), 1, 0, 1)});
  EXPECT_EQ(operators_of(simplify(graph)), operators_of(graph));
}

TEST(Simplify, RemovesOnlyLosslessCasts) {
  const auto left_by = [](DType from, DType between, DType to) {
    Imported g;
    return left_of(g.returning({g.cast(g.cast(g.data({6}, from), between), to)}));
  };
  EXPECT_EQ(left_by(DType::kFloat16, DType::kFloat32, DType::kFloat16), "");
  EXPECT_EQ(left_by(DType::kBool, DType::kFloat32, DType::kBool), "");
  EXPECT_EQ(left_by(DType::kInt32, DType::kInt64, DType::kFloat32), "Cast");
  EXPECT_EQ(left_by(DType::kFloat32, DType::kFloat16, DType::kFloat32), "Cast Cast");
  EXPECT_EQ(left_by(DType::kInt32, DType::kFloat32, DType::kInt32), "Cast Cast");
  EXPECT_EQ(left_by(DType::kInt8, DType::kUint16, DType::kInt32), "Cast Cast");
  EXPECT_EQ(left_by(DType::kInt16, DType::kFloat32, DType::kUint8), "Cast Cast");
}

TEST(Simplify, MergesRepeatsInEitherOrder) {
  Imported g;
  const ValueId a = g.data({4});
  const ValueId b = g.data({4});
  EXPECT_EQ(left_of(g.returning({g.op("Add", {b, a}), g.op("Add", {a, b}), g.op("Sub", {a, b}), g.op("Sub", {b, a})})),
            "Add Sub Sub");
}

TEST(Simplify, CollapsesChainsOfTransposesAndViews) {
  Imported g;
  const ValueId x = g.data({kFree, 3, 4});
  const ValueId flat = g.op("Flatten", {g.unsqueeze(x, {2})}, {{"axis", 1}});
  EXPECT_EQ(left_of(g.returning({g.transpose(g.transpose(x, {1, 2, 0}), {2, 0, 1}),
                                 g.op("Squeeze", {g.unsqueeze(x, {1}), g.integers({1})}),
                                 g.transpose(g.transpose(x, {1, 0, 2}), {0, 2, 1}), g.reshape(flat, {0, 2, 6}),
                                 g.unsqueeze(g.unsqueeze(g.data({kFree, kFree}), {1}), {-1, 0}),
                                 g.transpose(g.data({kFree, 1, 4}), {0, 2, 1})})),
            "Transpose Reshape Unsqueeze Reshape");
}

TEST(Simplify, AZeroInATargetStillMeansItsOwnOperand) {
  Imported g;
  const Graph graph = simplified(g.returning({g.reshape(g.reshape(g.data({kFree, 6}), {-1, 2, 3}), {-1, 0})}));
  EXPECT_EQ(evaluate(graph, inputs_for(graph, 5))[0].shape, Extents({15, 2}));
}

TEST(Simplify, MergesSlicesAndGathersFromAPart) {
  Imported g;
  const ValueId x = g.data({kFree, 9});
  const ValueId joined = g.op("Concat", {g.data({2, 9}), g.data({3, 9}), x});
  EXPECT_EQ(left_of(g.returning({g.slice(g.slice(g.slice(x, 1, 1, 8), 0, -2, kEnd), 1, 2, kEnd, 2),
                                 g.op("Gather", {joined, g.integers({4, 2})})})),
            "Slice Gather");
}

TEST(Simplify, TheBatchStaysFreeInAFoldedTarget) {
  Imported g;
  const ValueId x = g.data({kFree, 4, 2});
  const Graph graph = simplified(g.returning({g.op("Reshape", {x, g.op("Concat", {g.size(x, 0), g.integers({8})})})}));
  ASSERT_EQ(operators_of(graph), "Reshape");
  EXPECT_EQ(graph.type(graph.body.nodes[0].input(1)).numbers(), Integers({0, 8}));
  EXPECT_EQ(graph.type(graph.body.outputs[0]).dim(0), graph.type(graph.body.inputs[0]).dim(0));
}

TEST(Simplify, ATargetGetsNoMinusOneBesideAnAxisThatMayBeEmpty) {
  Imported g;
  const ValueId x = g.data({kFree, kFree, 4});
  const ValueId doubled = g.op("Mul", {g.size(x, 1), g.integers({2})});
  const Graph graph = g.returning({g.op("Reshape", {x, g.op("Concat", {g.size(x, 0), doubled, g.integers({2})})})});
  const std::vector<Tensor> empty = {random_tensor({0, 3, 4}, 1)};
  EXPECT_TRUE(matches(evaluate(simplified(graph), empty), evaluate(graph, empty)));
}

TEST(Simplify, SizesAreReadOnceFromTheFirstValueThatHasThem) {
  Imported g(13);
  const ValueId other = g.data({kFree, kFree, 4});
  ValueId x = g.data({kFree, kFree, 4});
  Values fills = {g.op("ConstantOfShape", {g.op("Concat", {g.size(other, 1), g.integers({2})})})};
  for (int layer = 0; layer < 3; ++layer) {
    x = g.op("Tanh", {x});
    fills.push_back(g.op("ConstantOfShape", {g.op("Concat", {g.size(x, 1), g.integers({2})})}));
  }
  const Graph graph = simplified(g.returning(fills));
  EXPECT_EQ(operators_of(graph), "Shape Gather Concat ConstantOfShape Shape Gather Concat ConstantOfShape");
}

TEST(Simplify, ASizeReadInOneBranchIsNotTakenOutOfIt) {
  Imported g;
  const ValueId x = g.op("NonZero", {g.data({kFree})});
  const Values chosen = add_if(
      g, g.data({}, DType::kBool), [&] { return Values{g.size(g.op("Abs", {x}), 1)}; },
      [&] { return Values{g.size(g.op("Neg", {x}), 1)}; });
  simplified(g.returning({chosen[0], g.size(x, 1)}));
}

TEST(Simplify, InlinesAnIfWhoseConditionFollowsFromShapes) {
  Imported g;
  const ValueId x = g.data({kFree, 4});
  const ValueId wide = g.op("Equal", {g.size(x, 1), g.integers({4})});
  const auto tanh = [&] { return Values{g.op("Tanh", {g.op("Identity", {x})})}; };
  EXPECT_EQ(left_of(g.returning(add_if(g, wide, tanh, [&] { return Values{g.op("Exp", {x})}; }))), "Tanh");
}

TEST(Simplify, SubgraphsKeepTheirOutputs) {
  Imported g;
  const ValueId x = g.data({1});
  const Values chosen = add_if(
      g, g.data({}, DType::kBool), [&] { return Values{g.op("Neg", {g.weight({1})}), x}; },
      [&] { return Values{g.op("Identity", {x}), g.op("Tanh", {x})}; });
  const Types arguments = {{DType::kInt64, Shape{}}, {DType::kBool, Shape{}}, {DType::kFloat32}};
  const Block body = g.block("body", arguments, [&](const Values& given) {
    return Values{g.op("Identity", {g.scalar(1, DType::kBool)}), g.op("Add", {g.op("Identity", {given[2]}), x})};
  });
  const Values looped = g.node(*find_operator("Loop"), {g.scalar(3, DType::kInt64), ValueId::kNone, x}, {}, {body});
  EXPECT_EQ(left_of(g.returning({chosen[0], chosen[1], looped[0]})), "Tanh If Add Loop");
}

TEST(Simplify, ALoopKnowsOnlyTheSizesThatEveryTurnKeeps) {
  Imported g;
  const ValueId x = g.data({2, 3});
  const Types arguments = {{DType::kInt64, Shape{}}, {DType::kBool, Shape{}}, {DType::kFloat32}, {DType::kFloat32}};
  // The second value takes the first one's size a turn late.
  const Block body = g.block("body", arguments, [&](const Values& given) {
    return Values{given[1], g.op("Concat", {given[2], x}), given[2], g.size(given[3], 0), g.size(given[3], 1)};
  });
  const Values results = g.node(*find_operator("Loop"), {g.scalar(4, DType::kInt64), ValueId::kNone, x, x}, {}, {body});
  const Graph graph = simplified(g.returning(results));
  EXPECT_EQ(operators_of(graph), "Concat Shape Loop");
  EXPECT_EQ(graph.type(graph.body.outputs[1]).dim(1), Dim(3));
}

TEST(Simplify, ASequenceThatIsOnlyIndexedBecomesItsParts) {
  const auto indexed = [](const std::string& op, const Attributes& attributes, const auto& operands) {
    Imported g;
    const ValueId parts = g.foreign("", op, operands(g, g.data({kFree, 6})), attributes, {{DType::kOpaque}})[0];
    const auto at = [&](int position) {
      return g.foreign("", "SequenceAt", {parts, g.scalar(position, DType::kInt64)}, {}, {{DType::kFloat32}})[0];
    };
    const Graph graph = simplify(g.returning({at(0), at(-1)}));
    const std::vector<Tensor> results = evaluate(graph, inputs_for(graph, 3));
    return text("{}: {} {}", operators_of(graph), results[0].shape, results[1].shape);
  };
  const auto by_four = [](Imported& g, ValueId x) { return Values{x, g.scalar(4, DType::kInt64)}; };
  const auto listed = [](Imported& g, ValueId x) { return Values{x, g.integers({1, 2, 3})}; };
  const auto alone = [](Imported&, ValueId x) { return Values{x}; };
  const auto pair = [](Imported& g, ValueId x) { return Values{x, g.weight({2})}; };
  EXPECT_EQ(indexed("SplitToSequence", {{"axis", 1}}, by_four), "Split: [3, 4] [3, 2]");
  EXPECT_EQ(indexed("SplitToSequence", {{"axis", -1}}, listed), "Split: [3, 1] [3, 3]");
  EXPECT_EQ(indexed("SplitToSequence", {{"axis", 1}, {"keepdims", 0}}, alone), "Split Squeeze Squeeze: [3] [3]");
  EXPECT_EQ(indexed("SequenceConstruct", {}, pair), ": [3, 6] [2]");
}

TEST(Simplify, ConvTakesOverZeroPaddingAndGemmTransposes) {
  Imported g;
  const ValueId x = g.data({kFree, 2, 5, 4});
  const auto conv = [&](const Integers& pads, double fill) {
    const ValueId padded = g.op("Pad", {x, g.integers(pads), g.real(fill)});
    return g.op("Conv", {padded, g.weight({3, 2, 3, 3})}, {{"pads", Integers{1, 0, 0, 1}}});
  };
  const ValueId product =
      g.op("Gemm", {g.transpose(g.data({4, 2}), {1, 0}), g.transpose(g.data({4, 3}), {1, 0})}, {{"transB", 1}});
  EXPECT_EQ(left_of(g.returning({product, conv({0, 0, 1, 2, 0, 0, 0, 3}, 0), conv({0, 0, 1, 1, 0, 0, 1, 1}, 1),
                                 conv({0, 0, -1, 0, 0, 0, 0, 0}, 0)})),
            "Gemm Conv Pad Conv Pad Conv");
}

TEST(Simplify, LongChainsCollapse) {
  Imported g;
  ValueId x = g.data({kFree, 2, 3});
  ValueId weight = g.weight({2, 3, 100});
  for (int link = 0; link < 1001; ++link) {
    x = g.op("Squeeze", {g.unsqueeze(g.transpose(x, {1, 2, 0}), {0}), g.integers({0})});
    weight = g.op("Neg", {weight});
  }
  EXPECT_EQ(left_of(g.returning({x, weight})), "Transpose");
}

}  // namespace
}  // namespace burnish
