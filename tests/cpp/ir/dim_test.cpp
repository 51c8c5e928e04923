#include "ir/dim.h"

#include <gtest/gtest.h>

namespace burnish {
namespace {

const Dim kA = Dim::symbol("a");
const Dim kB = Dim::symbol("b");

TEST(Dim, EqualQuotientsAreOneSymbol) {
  // A window of 3 with a padding of 1, and a window of 1, each at a stride of 2.
  EXPECT_EQ((kA + 2 - 3).floor_divided(2) + 1, (kA + 1).floor_divided(2));
  EXPECT_NE(kA.floor_divided(2), (kA + 1).floor_divided(2));
  EXPECT_EQ((kA * 6 + 7).floor_divided(3), kA * 2 + 2);
  EXPECT_EQ(Dim(-7).floor_divided(2), -4);
  EXPECT_FALSE((kA - 1).floor_divided(2).never_negative());
}

TEST(Dim, ABroadcastSizeDependsOnlyOnTheSetOfSizes) {
  const Dim both = broadcast_size(kA, kB);
  EXPECT_NE(both, kA);
  EXPECT_EQ(broadcast_size(kB, both), broadcast_size(kB, kA));
  EXPECT_TRUE(broadcasts_into(kA, both));
  EXPECT_FALSE(broadcasts_into(both, kA));
  EXPECT_EQ(broadcast_size(both, 300), 300);
}

TEST(Dim, ExtremesAreDecidedOnlyWhereProved) {
  EXPECT_EQ(minimum(kA, kA + kB), kA);
  EXPECT_EQ(maximum(kA, 0), kA);
  EXPECT_EQ(minimum(kA, 512), minimum(512, kA));
  EXPECT_NE(minimum(kA, 512), kA);
  EXPECT_FALSE(minimum(kA - 1, kB).known());  // It may be negative, which no symbol is.
}

TEST(Dim, APolynomialThatKeepsGrowingBecomesUnknown) {
  Dim size = kA + kB;
  for (int i = 0; i < 100; ++i) size = size * size;
  EXPECT_FALSE(size.known());
}

}  // namespace
}  // namespace burnish
