#include "workflow/lossy/bit_spread.h"

#include <gtest/gtest.h>

#include <array>

#include "ir/builder.h"
#include "support/tensors.h"

namespace burnish {
namespace {

std::vector<Width> widths(int64_t weights) { return {{4, weights / 2}, {5, weights * 5 / 8}, {8, weights}}; }

Integers spread(const std::array<double, 3>& losses, int64_t most_bytes, double enough) {
  const Layer any{.kind = Layer::Kind::kLinear, .input = ValueId::kNone};
  const std::array layers = {any, any, any};
  const std::vector<Claim> claims = {{layers.data(), widths(800), losses[0]},
                                     {&layers[1], widths(800), losses[1]},
                                     {&layers[2], widths(80), losses[2]}};
  const LayerBits bits = spread_bits(claims, most_bytes, enough);
  return {bits.at(layers.data()), bits.at(&layers[1]), bits.at(&layers[2])};
}

TEST(BitSpread, GivesBytesToTheLayersThatSaveMostLossForEach) {
  EXPECT_EQ(spread({1, 2, 0}, 940, 0), (Integers{4, 5, 4}));
  EXPECT_EQ(spread({1, 2, 0.5}, 850, 0), (Integers{4, 4, 5}));
  EXPECT_EQ(spread({1, 100, 0}, 1240, 0), (Integers{4, 8, 4}));
  EXPECT_EQ(spread({1, 2, 0}, 1240, 0), (Integers{5, 5, 4}));
}

TEST(BitSpread, StopsOnceTheLossIsSmallEnough) {
  EXPECT_EQ(spread({1, 2, 0}, 10000, 3), (Integers{4, 4, 4}));
  EXPECT_EQ(spread({1, 2, 0}, 10000, 2), (Integers{4, 5, 4}));
  EXPECT_EQ(spread({1, 2, 0}, 10000, 0), (Integers{8, 8, 4}));
}

TEST(BitSpread, NeverGoesUnderTheNarrowest) { EXPECT_EQ(spread({1, 2, 3}, 1, 0), (Integers{4, 4, 4})); }

TEST(BitSpread, CountsATiedTableOnceInItsLimit) {
  for (const auto& [width, output_bits] : {std::pair{64, 8.5}, {256, 6.5625}}) {
    Builder b;
    const ValueId table = b.constant(Constant::of(random_tensor({128, width}, 1, -1, 1)));
    const ValueId inner = b.constant(Constant::of(random_tensor({width, width}, 2, -1, 1)));
    const ValueId rows = b.op("Gather", {table, b.input("ids", {DType::kInt64, Shape{3}})});
    b.output("logits", b.op("Linear", {b.op("Linear", {rows, inner}), table}));
    const Graph graph = b.finish();
    const std::vector<Layer> layers = layers_of(graph);
    EXPECT_EQ(q4_0_bytes(graph, std::array{layers.data(), &layers[1], &layers[2]}),
              (4.5 * width * width + output_bits * 128 * width) / 8);
  }
}

}  // namespace
}  // namespace burnish
