#include "passes/simplify_check.h"

namespace burnish {
namespace {

constexpr int64_t kFree = Imported::kFree;
// A folded scale rounds each weight once more.
constexpr double kRounding = 1e-6;

ValueId unreadable(Imported& g, const Extents& shape) {
  const auto formula = [](std::span<const Tensor>, const TensorView&) { ADD_FAILURE() << "a weight was read"; };
  return g.constant(Constant::computed(DType::kFloat32, shape, {}, formula));
}

ValueId batch_norm(Imported& g, ValueId x, int64_t channels) {
  const Values inputs = {x, g.weight({channels}), g.weight({channels}), g.weight({channels}),
                         g.weight({channels}, 0.5, 2)};
  return g.op("BatchNormalization", inputs, {{"epsilon", 0.01F}});
}

TEST(Folding, ATileThatWouldGrowStaysAndStillGivesItsShape) {
  Imported g;
  const ValueId tiled = g.op("Tile", {g.weight({1, 1, 4}), g.integers({1024, 1024, 1})});
  const Graph graph = simplify(g.returning({g.op("Add", {tiled, g.data({4})}), g.op("Shape", {tiled})}));
  EXPECT_EQ(operators_of(graph), "Tile Add");
  EXPECT_LT(constant_bytes(graph), 100);
}

TEST(Folding, AChainThatGrowsAndShrinksFoldsAsAWhole) {
  Imported g;
  const ValueId filled = g.op("Add", {g.op("ConstantOfShape", {g.integers({64, 64})}), g.weight({64})});
  const ValueId summed = g.op("ReduceSum", {g.op("Mul", {filled, g.op("Tanh", {filled})}), g.integers({0})});
  const Graph source = g.returning({summed, g.slice(g.slice(filled, 0, 0, 2), 1, 0, 2)});
  const Graph graph = simplified(source);
  EXPECT_EQ(operators_of(graph), "");
  EXPECT_EQ(constant_bytes(graph), (64 + 4) * 4);
}

TEST(Folding, AWeightThatIsOnlySlicedBecomesItsSlices) {
  Imported g;
  const ValueId packed = g.weight({96, 64});
  const ValueId first = g.transpose(g.slice(packed, 0, 0, 32), {1, 0});
  const Graph graph = simplified(g.returning({first, g.slice(packed, 0, 32, 96)}));
  EXPECT_EQ(operators_of(graph), "");
  EXPECT_EQ(constant_bytes(graph), 96 * 64 * 4);
}

TEST(Folding, TiedEmbeddingsAreStoredOnce) {
  for (const bool stored_twice : {false, true}) {
    Imported g;
    const ValueId table = g.weight({1024, 16});
    const ValueId copy = g.constant(Constant::of(Tensor::copy_of(g.graph().constant(table)->materialize())));
    const ValueId rows = g.op("Gather", {table, g.data({kFree}, DType::kInt64)});
    const Graph graph =
        simplified(g.returning({g.op("MatMul", {rows, g.transpose(stored_twice ? copy : table, {1, 0})})}));
    EXPECT_EQ(constant_bytes(graph), 1024 * 16 * 4);
  }
}

TEST(Folding, NarrowWeightsStayNarrow) {
  Imported g;
  const ValueId widened = g.cast(g.weight({32, 32}, -1, 1, DType::kFloat16), DType::kFloat32);
  const ValueId quantized = g.op("DequantizeLinear", {g.weight({4}, -9, 9, DType::kInt8), g.real(0.5)});
  const ValueId narrowed = g.cast(g.weight({64, 64}), DType::kFloat16);
  EXPECT_EQ(left_of(g.returning({g.transpose(widened, {1, 0}), quantized, narrowed})),
            "Cast DequantizeLinear Transpose");
}

TEST(Folding, LargeWeightsAreNotRead) {
  Imported g;
  const ValueId huge = g.op("Concat", {unreadable(g, {1 << 15, 1 << 16}), unreadable(g, {1 << 15, 1 << 16})});
  const ValueId scaled = g.op("Mul", {g.reshape(unreadable(g, {1 << 20}), {1024, 1024}), g.real(2)});
  const ValueId conv = g.op("Conv", {g.data({1, 256, 3, 3}), unreadable(g, {64, 256, 3, 3})});
  const ValueId summed = g.op("ReduceSum", {unreadable(g, {1 << 24})});
  const Graph graph =
      g.returning({g.cast(g.transpose(huge, {1, 0}), DType::kFloat16), scaled, batch_norm(g, conv, 64), summed});
  EXPECT_EQ(operators_of(simplify(graph)), "Conv ReduceSum");
}

TEST(Folding, AFoldThatFailsLeavesItsNode) {
  Imported g;
  const auto gather = [&] { return Values{g.op("Gather", {g.weight({100, 100}), g.integers({1, 100})})}; };
  const Values chosen = add_if(g, g.data({}, DType::kBool), gather, [&] { return Values{g.weight({2, 100})}; });
  EXPECT_EQ(operators_of(simplify(g.returning(chosen))), "Gather If");
}

TEST(ChannelAffine, FoldsIntoConvConvTransposeAndGemm) {
  Imported g;
  const ValueId x = g.data({kFree, 4, 5});
  ValueId conv = batch_norm(g, g.op("Conv", {x, g.weight({6, 2, 3})}, {{"group", 2}}), 6);
  conv = g.op("Add", {g.unsqueeze(g.weight({6}), {1}), g.op("Mul", {conv, g.real(3)})});
  const ValueId transposed = g.op("ConvTranspose", {x, g.weight({4, 3, 2}), g.weight({6})}, {{"group", 2}});
  Values results = {conv, batch_norm(g, transposed, 6)};
  for (const int64_t flipped : {0, 1}) {
    const ValueId matrix = g.weight(flipped == 0 ? Extents{4, 3} : Extents{3, 4});
    const Attributes attributes = {{"transB", flipped}, {"alpha", 2.0F}, {"beta", 0.5F}};
    results.push_back(batch_norm(g, g.op("Gemm", {g.data({kFree, 4}), matrix, g.weight({1, 3})}, attributes), 3));
  }
  EXPECT_EQ(left_of(g.returning(results), kRounding), "Conv ConvTranspose Gemm Gemm");
}

TEST(ChannelAffine, LeavesWhatIsSharedOrNotPerChannel) {
  Imported g;
  const auto conv = [&](ValueId weights) { return g.op("Conv", {g.data({1, 3, 3}), weights}); };
  const ValueId shared = g.weight({3, 3, 1});
  const ValueId returned = conv(g.weight({3, 3, 1}));
  const Graph graph = g.returning({batch_norm(g, conv(shared), 3), conv(shared), returned, batch_norm(g, returned, 3),
                                   g.op("Mul", {conv(g.weight({3, 3, 1})), g.weight({3})}),
                                   g.op("Mul", {conv(g.weight({3, 3, 1})), g.weight({1, 1, 3, 1})})});
  EXPECT_EQ(left_of(graph), operators_of(graph));
}

TEST(Duplicates, OnlyEqualContentsAreMerged) {
  constexpr int64_t kCount = 20'000;
  Imported g;
  const ValueId x = g.data({kCount});
  Values results;
  // Mostly zeros, so that samples seldom tell them apart.
  for (const int64_t mark : Integers{0, 7'777, 7'778, kCount - 1, 7'777, 0}) {
    std::vector<float> values(kCount);
    values[mark] = 1;
    results.push_back(g.op("Max", {x, g.constant(Constant::of(Tensor::of({kCount}, values)))}));
  }
  const Graph graph = simplified(g.returning(results));
  EXPECT_EQ(constant_bytes(graph), 4 * kCount * 4);
  EXPECT_EQ(count_nodes(graph, "Max"), 4);
}

TEST(Duplicates, ARecipeIsComparedByItsContents) {
  Imported g;
  const ConstantPtr flipped = Constant::transposed(Constant::of(random_tensor({37, 50}, 1)));
  const Graph graph = g.returning({g.constant(Constant::of(flipped->materialize())), g.constant(flipped)});
  EXPECT_EQ(constant_bytes(simplified(graph)), 37 * 50 * 4);
}

}  // namespace
}  // namespace burnish
