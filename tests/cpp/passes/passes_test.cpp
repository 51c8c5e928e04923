#include "ir/evaluator.h"
#include "passes/decompose.h"
#include "passes/fold_transposes.h"
#include "passes/outputs.h"
#include "support/graphs.h"

namespace burnish {
namespace {

using Names = std::vector<std::string>;

// Gives "tokens" and "pooled".
Graph small_encoder() {
  Builder b;
  const Dim batch = Dim::symbol("batch");
  const Dim length = Dim::symbol("length");
  const ValueId x = b.input("x", floats({batch, length, 8}));
  const ValueId mask = b.input("mask", {DType::kInt64, Shape{batch, length}});
  const ValueId mixed = b.op("Attention", {x, x, x, mask}, {{"heads", 2}});
  const ValueId tokens = b.op("Gelu", {b.op("Linear", {mixed, random_weight(b, {8, 8}, 1)})});
  b.output("tokens", tokens);
  b.output("pooled", b.op("Linear", {b.op("Pool", {tokens, mask}), random_weight(b, {3, 8}, 2)}));
  return b.finish();
}

std::vector<Tensor> run(const Graph& encoder) {
  return evaluate(encoder, std::vector{random_tensor({1, 3, 8}, 3), Tensor::of<int64_t>({1, 3}, {1, 0, 1})});
}

ValueId transpose(Builder& b, ValueId matrix) { return b.op("Transpose", {matrix}, {{"perm", Integers{1, 0}}}); }

TEST(Decompose, LeavesOnlyTheLargeOperatorsThatAreKept) {
  const Graph graph = decompose(small_encoder(), [](const Graph&, const Node& node) { return node.is("Gelu"); });
  for_each_node(graph.body, [](const Node& node) { EXPECT_EQ(node.definition->large(), node.is("Gelu")) << node.op; });
  EXPECT_EQ(count_nodes(graph, "Gelu"), 1);
  EXPECT_TRUE(matches(run(graph), run(small_encoder())));
}

TEST(FoldTransposes, TurnsWeightsIntoRecipes) {
  const Graph graph = decompose(small_encoder(), [](const Graph&, const Node& node) { return !node.is("Linear"); });
  const Graph folded = fold_transposes(graph);
  EXPECT_EQ(count_nodes(graph, "Transpose"), 2);
  EXPECT_EQ(count_nodes(folded, "Transpose"), 0);
  EXPECT_TRUE(matches(run(folded), run(graph)));
}

TEST(FoldTransposes, StoresATiedEmbeddingOnce) {
  Builder b;
  const ValueId table = random_weight(b, {32, 4}, 1);
  const ValueId rows = b.op("Gather", {table, b.input("ids", {DType::kInt64, Shape{2}})});
  b.output("logits", b.op("MatMul", {rows, transpose(b, table)}));
  EXPECT_EQ(constant_bytes(fold_transposes(b.finish())), 32 * 4 * 4);
}

TEST(FoldTransposes, SharesOneWeightBetweenBranches) {
  Builder b;
  const ValueId weight = random_weight(b, {32, 4}, 1);
  const auto branch = [&] { return Values{b.op("Relu", {transpose(b, weight)})}; };
  b.output("y", add_if(b, b.input("condition", {DType::kBool, Shape{}}), branch, branch)[0]);
  const Graph folded = fold_transposes(b.finish());
  EXPECT_EQ(count_nodes(folded, "Transpose"), 0);
  EXPECT_EQ(constant_bytes(folded), 32 * 4 * 4);
}

TEST(Outputs, AreSelectedWithOnlyWhatTheyNeed) {
  const Graph tokens = select_outputs(small_encoder(), std::vector<size_t>{0});
  EXPECT_EQ(count_nodes(tokens, "Pool"), 0);
  EXPECT_EQ(constant_bytes(tokens), 8 * 8 * 4);
  const Graph swapped = select_outputs(small_encoder(), std::vector<size_t>{1, 0});
  EXPECT_EQ(swapped.output_names, Names({"pooled", "tokens"}));
  EXPECT_TRUE(matches(run(swapped)[1], run(tokens)[0]));
}

TEST(Outputs, AreZeroedOnlyAtPaddedTokens) {
  const Graph graph = small_encoder();
  EXPECT_EQ(graph[find_padding_mask(graph)].name, "mask");
  EXPECT_EQ(per_token_outputs(graph), Names({"tokens"}));
  const std::vector<Tensor> expected = run(graph);
  std::ranges::fill(expected[0].elements<float>().subspan(8, 8), 0);
  EXPECT_TRUE(matches(run(zero_padded_outputs(graph)), expected));
}

TEST(Outputs, AreNotPerTokenBecauseTheirWidthEqualsAFixedLength) {
  Builder b;
  const ValueId x = b.input("x", floats({2, 4, 4}));
  const ValueId mask = b.input("mask", {DType::kInt64, Shape{2, 4}});
  b.output("pooled", b.op("Tanh", {b.op("Pool", {x, mask})}));
  b.output("first", b.select(x, 1, 0));
  b.output("starts", b.select(x, 2, 0));
  EXPECT_EQ(per_token_outputs(b.finish()), Names({"starts"}));
}

TEST(Outputs, HaveNoPaddingMaskWhenThereAreTwo) {
  Builder b;
  const ValueId x = b.input("x", floats({1, 3, 2}));
  for (const std::string mask : {"first", "second"})
    b.output(mask + "_y", b.op("Pool", {x, b.input(mask, floats({1, 3}))}));
  EXPECT_EQ(find_padding_mask(b.finish()), ValueId::kNone);
}

}  // namespace
}  // namespace burnish
