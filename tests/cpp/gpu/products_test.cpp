// The kernels on the tile primitive.
#include "gpu/specimens.h"

namespace burnish {
namespace {

IN_BOTH_TYPES(Products);

TEST_P(Products, EveryVariantOfALinearWithItsEpilogue) {
  add_product(s);
  const OnDevice model(s, *device);
  EXPECT_EQ(model.steps(), (std::map<std::string, int64_t>{{"Product", 1}}));
  EXPECT_GE(model.expect_variants_right(), 2);
}

TEST_P(Products, OfSizesThatAreNotAligned) {
  for (const auto& [rows, depth, columns] : {std::array{1, 1, 1}, {5, 67, 3}, {70, 9, 131}})
    add_product(s, rows, depth, columns);
  expect_right(s);
}

TEST_P(Products, MatMulBroadcastsAndTakesVectors) {
  const auto matmul = [&](const Extents& left, const Extents& right) {
    return s.op("MatMul", {s.values(left), s.values(right)});
  };
  const ValueId turned = s.op("Transpose", {s.values({2, 3, 5, 7})}, {{"perm", Integers{0, 1, 3, 2}}});
  s.gives({matmul({2, 1, 9, 7}, {3, 7, 5}), matmul({9, 7}, {2, 7, 5}), matmul({7}, {2, 7, 5}), matmul({2, 9, 7}, {7}),
           matmul({7}, {7}), matmul({3, 0}, {0, 5}), s.op("MatMul", {s.values({2, 3, 9, 7}), turned}),
           s.op("Gemm", {s.values({7, 9}), s.values({7, 5}), s.values({9, 1})},
                {{"transA", 1}, {"alpha", 0.5F}, {"beta", 2.0F}})});
  expect_right(s);
}

TEST_P(Products, EveryVariantOfAConvolution) {
  add_convolution(s);
  EXPECT_GE(OnDevice(s, *device).expect_variants_right(), 2);
}

// Kernels that need aligned channels leave a first layer to the user.
TEST_P(Products, ConvolutionsOfThreeAndNineChannels) {
  const Attributes geometry = {{"strides", Integers{4, 4}}, {"pads", Integers{3, 3, 3, 3}}};
  for (const int64_t channels : {3, 9})
    s.gives({s.convolved(s.values({1, channels, 30, 26}), {256, channels, 7, 7}, geometry)});
  expect_right(s);
}

TEST_P(Products, ConvolutionsThatAreGroupedDilatedTransposedOrOfOneAxis) {
  const ValueId x = s.values({2, 16, 7, 6});
  const Attributes spread = {{"strides", Integers{2, 3}}, {"pads", Integers{1, 0, 0, 1}}, {"group", 2}};
  s.gives({s.convolved(x, {24, 8, 3, 2}, {{"group", 2}, {"dilations", Integers{2, 1}}, {"auto_pad", "SAME_LOWER"}}),
           s.convolved(x, {32, 1, 3, 3}, {{"group", 16}}), s.convolved(x, {16, 12, 3, 4}, spread, "ConvTranspose"),
           s.convolved(x, {16, 2, 2, 2}, spread, "ConvTranspose"),
           s.convolved(s.values({2, 8, 50}), {12, 8, 5}, {{"strides", Integers{3}}}),
           s.op("Conv", {x, s.values({8, 16, 2, 2}, 0, 0.2F)})});
  expect_right(s);
}

TEST_P(Products, EveryVariantOfAttentionUnderAMask) {
  add_masked_attention(s);
  EXPECT_GE(OnDevice(s, *device).expect_variants_right(), 1);
}

TEST_P(Products, AttentionWithEveryKindOfBias) {
  add_biased_attention(s);
  expect_right(s);
}

// No size is left without a way to run.
TEST_P(Products, AttentionWithHeadsOfAnySize) {
  for (const int64_t size : {5, 80, 128, 160}) add_masked_attention(s, size, 35);
  expect_right(s);
}

TEST_P(Products, CausalAttentionSkipsTheFutureOnlyWhereThatIsExact) {
  const auto rows = [&] { return s.values({2, 150, 16}); };
  const ValueId mask = s.given(mask_of({std::string(150, '1'), std::string(70, '0') + std::string(80, '1')}));
  const auto attend = [&](float fill, const char* guard) {
    return s.op("Attention", {rows(), rows(), rows(), mask},
                {{"causal", 1}, {"scale", 0.25F}, {"mask_fill", fill}, {"guard", guard}});
  };
  s.gives({attend(std::numeric_limits<float>::lowest(), "none"), attend(-INFINITY, "hidden")});
  expect_right(s);
}

}  // namespace
}  // namespace burnish
