#include <gtest/gtest.h>

#include <limits>

#include "ir/evaluator.h"
#include "ir/ops/attention.h"
#include "passes/decompose.h"
#include "passes/outputs.h"
#include "passes/raise.h"
#include "support/graphs.h"

namespace burnish {
namespace {

constexpr ValueId kNone = ValueId::kNone;
constexpr double kLowest = std::numeric_limits<float>::lowest();
constexpr int64_t kHeads = 2;
constexpr int64_t kSize = 4;
constexpr int64_t kWidth = kHeads * kSize;

// Right, left and holed padding, nothing but padding, and values that mean nothing.
const std::vector<Integers> kMasks = {{1, 1, 1, 1, 1, 1, 0, 0}, {0, 0, 1, 1, 1, 0, 1, 0}, {0, 0, 0, 0, 1, 2, 0, 1}};

/// An attention block over x [2, 4, 8] and a mask [2, 4], put together by each test in its own way.
class RaiseAttention : public testing::Test, public Builder {
 protected:
  ValueId number(double value) { return scalar(value, DType::kFloat32); }
  ValueId reshaped(ValueId value, const Integers& shape) { return op("Reshape", {value, integers(shape)}); }
  ValueId in_order(ValueId value, const Integers& order) { return op("Transpose", {value}, {{"perm", order}}); }
  ValueId slice(ValueId value, int64_t first, int64_t end, int64_t step = 1) {
    return op("Slice", {value, integers({first}), integers({end}), integers({-1}), integers({step})});
  }
  ValueId project(int64_t width = kWidth) {
    const ValueId product = op("MatMul", {x, random_weight(*this, {kWidth, width}, ++seed)});
    return op("Add", {product, random_weight(*this, {width}, ++seed)});
  }
  ValueId heads(int64_t count = kHeads) {
    return in_order(reshaped(project(count * kSize), {0, 0, count, kSize}), {0, 2, 1, 3});
  }
  ValueId scores_of(ValueId query, ValueId key) {
    return op("Div", {op("MatMul", {query, in_order(key, {0, 1, 3, 2})}), number(2)});
  }
  ValueId scores() { return scores_of(heads(), heads()); }
  ValueId per_key() { return unsqueeze(mask, {1, 2}); }
  ValueId mask_bias(double fill) {
    return op("Mul", {op("Sub", {number(1), cast(per_key(), DType::kFloat32)}), number(fill)});
  }
  ValueId not_future() { return op("LessOrEqual", {positions(x, 1), unsqueeze(positions(x, 1), {1})}); }
  ValueId mix(ValueId weights, ValueId value) {
    return reshaped(in_order(op("MatMul", {weights, value}), {0, 2, 1, 3}), {0, 0, kWidth});
  }
  ValueId attend(ValueId biased) { return mix(op("Softmax", {biased}), heads()); }

  /// Raises the graph, checks its answers for every mask, and gives its node of the operator `name`, or null.
  const Node* raise(ValueId y, std::string_view name = "Attention") {
    output("y", y);
    const Graph graph = finish();
    raised = raise_operators(graph, &report);
    for (const Integers& values : kMasks) {
      const std::vector inputs = {random_tensor({2, 4, kWidth}, 1, -magnitude, magnitude),
                                  Tensor::of<int64_t>({2, 4}, values)};
      EXPECT_TRUE(matches(evaluate(raised, inputs), evaluate(graph, inputs), 1e-5)) << to_string(raised);
    }
    const auto found = std::ranges::find(raised.body.nodes, name, &Node::op);
    return found == raised.body.nodes.end() ? nullptr : &*found;
  }

  /// Nothing is left but the projections, the attention and what reads the mask.
  void expect_clean() const {
    for (const char* name : {"Softmax", "MatMul", "Transpose", "Reshape", "Expand", "Split", "Slice", "Range"}) {
      EXPECT_EQ(count_nodes(raised, name), 0) << to_string(raised);
    }
  }

  void expect_declined(ValueId y, std::string_view words) {
    EXPECT_EQ(raise(y), nullptr);
    ASSERT_EQ(report.near_matches.size(), 1);
    EXPECT_TRUE(report.near_matches[0].reason.contains(words)) << report.near_matches[0].reason;
  }

  const Shape tokens = {Dim::symbol("batch"), Dim::symbol("length")};
  const ValueId x = input("x", floats({tokens[0], tokens[1], kWidth}));
  const ValueId mask = input("mask", {DType::kInt64, tokens});
  uint32_t seed = 0;
  double magnitude = 1;
  Graph raised;
  RaiseReport report;
};

TEST_F(RaiseAttention, KeepsTheWholeMaskAndTheGraphsFill) {
  const Node* attention = raise(attend(op("Add", {scores(), mask_bias(-10000)})));
  ASSERT_NE(attention, nullptr);
  EXPECT_EQ(attention->attributes.real("mask_fill"), -10000);
  EXPECT_EQ(attention->attributes.real("scale"), 0.5);
  EXPECT_EQ(attention->input(ops::kKeyMask), raised.body.inputs[1]);
  expect_clean();
}

TEST_F(RaiseAttention, AMaskedScoreFarAboveTheOthersStaysHidden) {
  magnitude = 300;  // Scores differ by hundreds of thousands.
  ASSERT_NE(raise(attend(op("Add", {mask_bias(kLowest), scores()}))), nullptr);
}

TEST_F(RaiseAttention, TheGuardAgainstNanAndScalesOnBothOperands) {
  const ValueId bias = op("Where", {cast(per_key(), DType::kBool), number(0), number(-HUGE_VAL)});
  const ValueId product =
      op("MatMul", {op("Mul", {heads(), number(0.7)}), op("Mul", {number(0.7), in_order(heads(), {0, 1, 3, 2})})});
  const ValueId weights = op("Softmax", {op("Add", {product, bias})});
  const Node* attention = raise(mix(op("Where", {op("IsNaN", {weights}), number(0), weights}), heads()));
  ASSERT_NE(attention, nullptr);
  EXPECT_EQ(attention->attributes.string("guard"), "nan");
  EXPECT_EQ(find_padding_mask(raised), raised.body.inputs[1]);
  EXPECT_EQ(per_token_outputs(raised), std::vector<std::string>{"y"});
  expect_clean();
}

TEST_F(RaiseAttention, AMaskThatIsInvertedAndThenFilled) {
  const ValueId inverted = op("Sub", {number(1), cast(per_key(), DType::kFloat32)});
  const Node* attention =
      raise(attend(op("Add", {scores(), op("Where", {cast(inverted, DType::kBool), number(kLowest), inverted})})));
  ASSERT_NE(attention, nullptr);
  EXPECT_EQ(attention->input(ops::kBias), kNone);
  EXPECT_EQ(find_padding_mask(raised), raised.body.inputs[1]);
}

TEST_F(RaiseAttention, CausalAndPaddingMasksInOne) {
  const ValueId visible = op("And", {not_future(), cast(per_key(), DType::kBool)});
  const Node* attention = raise(attend(op("Where", {visible, scores(), number(kLowest)})));
  ASSERT_NE(attention, nullptr);
  EXPECT_EQ(attention->attributes.integer("causal"), 1);
  expect_clean();
}

TEST_F(RaiseAttention, MasksWhoseFillsAddUpAreNotMerged) {
  const ValueId causal = op("Where", {not_future(), number(0), number(-4)});
  const Node* attention = raise(attend(op("Add", {op("Add", {scores(), mask_bias(-4)}), causal})));
  ASSERT_NE(attention, nullptr);
  EXPECT_NE(attention->input(ops::kBias), kNone);
}

TEST_F(RaiseAttention, AMaskThatHidesTheQueryItselfIsNotCausal) {
  const ValueId before = op("Less", {positions(x, 1), unsqueeze(positions(x, 1), {1})});
  const Node* attention = raise(attend(op("Where", {before, scores(), number(kLowest)})));
  ASSERT_NE(attention, nullptr);
  EXPECT_EQ(attention->attributes.integer("causal"), 0);
}

TEST_F(RaiseAttention, AMildFillThatReplacesScoresAmongOtherSteps) {
  const ValueId biased = op("Add", {scores(), random_weight(*this, {kHeads, 1, 1}, 50)});
  const ValueId filled = op("Where", {op("Equal", {per_key(), scalar(0, DType::kInt64)}), number(-2), biased});
  const Node* attention = raise(attend(op("Sub", {op("Mul", {filled, number(1.5)}), mask_bias(1)})));
  ASSERT_NE(attention, nullptr);
  EXPECT_NE(attention->input(ops::kGate), kNone);
}

TEST_F(RaiseAttention, HeadsStackedWithTheBatch) {
  const ValueId length = unsqueeze(ops::axis_size(*this, x, 1), {0});
  const auto shaped = [&](ValueId value, const Integers& lead, ValueId last) {
    return op("Reshape", {value, op("Concat", {integers(lead), length, last}, {{"axis", 0}})}, {{"allowzero", 1}});
  };
  const auto stacked = [&] { return shaped(heads(), {-1}, integers({kSize})); };
  const ValueId product = op("MatMul", {stacked(), in_order(stacked(), {0, 2, 1})});
  const ValueId masked = shaped(op("Add", {shaped(product, {-1, kHeads}, length), mask_bias(kLowest)}), {-1}, length);
  const ValueId mixed = shaped(op("MatMul", {op("Softmax", {masked}), stacked()}), {-1, kHeads}, integers({kSize}));
  const Node* attention = raise(reshaped(in_order(mixed, {0, 2, 1, 3}), {0, 0, kWidth}));
  ASSERT_NE(attention, nullptr);
  EXPECT_EQ(attention->attributes.integer("heads"), kHeads);
  expect_clean();
}

TEST_F(RaiseAttention, RepeatedHeadsAreSharedOnlyBetweenNeighbours) {
  const auto repeated = [&](int64_t axis) {
    Integers times(5, 1);
    times[axis] = 2;
    const ValueId wide = op("Expand", {unsqueeze(heads(), {axis}), integers(times)});
    return op("Squeeze", {reshaped(wide, {0, 4, 1, 0, kSize}), integers({2})});
  };
  const auto attend_with = [&](int64_t axis) {
    return op("MatMul", {op("Softmax", {scores_of(heads(4), repeated(axis))}), repeated(axis)});
  };
  output("tiled", attend_with(1));
  ASSERT_NE(raise(attend_with(2)), nullptr);
  Integers kv_heads;
  for (const Node& node : raised.body.nodes) {
    if (node.is("Attention")) kv_heads.push_back(node.attributes.integer("kv_heads"));
  }
  EXPECT_EQ(kv_heads, (Integers{0, 2}));
}

TEST_F(RaiseAttention, OneProjectionForAllThreeWithItsPartsInsideEachHead) {
  const ValueId all = in_order(reshaped(project(3 * kWidth), {0, 0, kHeads, 3, kSize}), {3, 0, 2, 1, 4});
  ASSERT_NE(raise(mix(op("Softmax", {scores_of(select(all, 0, 0), select(all, 0, 1))}), select(all, 0, 2))), nullptr);
  EXPECT_EQ(count_nodes(raised, "Linear"), 3);
  expect_clean();
}

TEST_F(RaiseAttention, OneProjectionCutIntoUnequalParts) {
  const ValueId all = project(kWidth + 2 * kSize);
  const auto part = [&](int64_t first, int64_t count) {
    return in_order(reshaped(slice(all, first, first + count * kSize), {0, 0, count, kSize}), {0, 2, 1, 3});
  };
  const Node* attention = raise(mix(op("Softmax", {scores_of(part(kSize, 2), part(0, 1))}), part(kSize + kWidth, 1)));
  ASSERT_NE(attention, nullptr);
  EXPECT_EQ(attention->attributes.integer("kv_heads"), 1);
  expect_clean();
}

TEST_F(RaiseAttention, SaysThatTheWeightsAreRead) {
  const ValueId weights = op("Softmax", {scores()});
  output("weights", weights);
  expect_declined(mix(weights, heads()), "weights are also read");
}

TEST_F(RaiseAttention, SaysThatTheSoftmaxIsOverAnotherAxis) {
  expect_declined(mix(op("Softmax", {scores()}, {{"axis", 2}}), heads()), "not over the keys");
}

TEST_F(RaiseAttention, SaysWhatElseTheScoresPassThrough) { expect_declined(attend(op("Tanh", {scores()})), "Tanh"); }

TEST_F(RaiseAttention, MeanPooling) {
  const ValueId weights = cast(op("Expand", {unsqueeze(mask, {-1}), op("Shape", {x})}), DType::kFloat32);
  const auto sum = [&](ValueId value) { return op("ReduceSum", {value, integers({1})}, {{"keepdims", 0}}); };
  const Node* pool = raise(op("Div", {sum(op("Mul", {x, weights})), op("Clip", {sum(weights), number(1e-9)})}), "Pool");
  ASSERT_NE(pool, nullptr);
  EXPECT_EQ(find_padding_mask(raised), raised.body.inputs[1]);
  expect_clean();
}

TEST_F(RaiseAttention, MaxPooling) {
  const ValueId filled = op("Where", {op("Equal", {unsqueeze(mask, {2}), scalar(0, DType::kInt64)}), number(-1e9), x});
  EXPECT_NE(raise(op("ReduceMax", {filled, integers({1})}, {{"keepdims", 0}}), "Pool"), nullptr);
}

TEST_F(RaiseAttention, RotaryByHalves) {
  const ValueId rows = heads();
  const ValueId cos = random_weight(*this, {1, kSize / 2}, 60);
  const ValueId sin = random_weight(*this, {1, kSize / 2}, 61);
  const auto times = [&](int64_t half, ValueId table) {
    return op("Mul", {slice(rows, 2 * half, 2 * half + 2), table});
  };
  const ValueId first = op("Sub", {times(0, cos), times(1, sin)});
  // The other direction is no rotation by these tables.
  output("mirrored", op("Concat", {first, op("Sub", {times(1, cos), times(0, sin)})}, {{"axis", -1}}));
  EXPECT_NE(raise(op("Concat", {first, op("Add", {times(0, sin), times(1, cos)})}, {{"axis", -1}}), "Rotary"), nullptr);
  EXPECT_EQ(count_nodes(raised, "Rotary"), 1);
}

TEST(RaiseRotary, FromAQuarterTurnOfAnyPairingAndWidth) {
  for (const int interleaved : {0, 1}) {
    for (const int width : {4, 8}) {
      Builder b;
      const ValueId x = b.op("Transpose", {b.input("x", floats({2, 3, 5, 8}))}, {{"perm", Integers{0, 2, 1, 3}}});
      const Values operands = {x, random_weight(b, {2, 1, 3, width}, 1), random_weight(b, {3, width}, 2)};
      b.output("y", b.op("Rotary", operands, {{"width", width}, {"interleaved", interleaved}}));
      const Graph plain = decompose(b.finish(), [](const Graph&, const Node&) { return false; });
      const Graph raised = raise_operators(plain);
      EXPECT_EQ(count_nodes(raised, "Rotary"), 1);
      EXPECT_EQ(count_nodes(raised, "Concat"), 0) << to_string(raised);
      const std::vector inputs = {random_tensor({2, 3, 5, 8}, 3)};
      EXPECT_TRUE(matches(evaluate(raised, inputs), evaluate(plain, inputs), 1e-6));
    }
  }
}

}  // namespace
}  // namespace burnish
