#include "measure/timing.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "base/error.h"

namespace burnish {
namespace {

Timing steady(double seconds) { return {std::vector(9, seconds)}; }

// Each round is slowed by up to half.
Timing noisy(double seconds, std::mt19937& random) {
  Timing timing = steady(seconds);
  for (double& round : timing.rounds) round *= 1 + 0.5 * random() / 0x1p32;
  return timing;
}

TEST(PickWinner, TheBaselineWinsTies) {
  EXPECT_EQ(pick_winner(std::vector{steady(1), steady(1), steady(0.99)}), 0);
  EXPECT_EQ(pick_winner(std::vector{steady(1), steady(0.95), steady(2)}), 1);
  EXPECT_EQ(pick_winner(std::vector{steady(1), steady(0.9), steady(0.5)}), 2);
}

TEST(PickWinner, PassesOverThoseThatFailed) {
  EXPECT_EQ(pick_winner(std::vector{steady(1), Timing(), steady(2)}), 0);
  EXPECT_EQ(pick_winner(std::vector{Timing(), steady(3), steady(2)}), 2);
  EXPECT_EQ(pick_winner(std::vector{Timing(), Timing()}), std::nullopt);
}

TEST(ClearlyFaster, SeesThroughLoadThatBothShare) {
  const Timing holder{{1, 1, 3, 3, 8, 2, 1}};
  const Timing challenger{{0.9, 0.9, 2.7, 2.7, 7.2, 1.8, 1.5}};
  EXPECT_TRUE(clearly_faster(challenger, holder));
  EXPECT_FALSE(clearly_faster(holder, challenger));
}

TEST(ClearlyFaster, RarelyTakesNoiseForAGainAndKeepsARealOne) {
  std::mt19937 random(7);
  int false_wins = 0;
  int true_wins = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    const Timing holder = noisy(1, random);
    false_wins += clearly_faster(noisy(1, random), holder) ? 1 : 0;
    true_wins += clearly_faster(noisy(0.6, random), holder) ? 1 : 0;
  }
  EXPECT_LT(false_wins, 100);
  EXPECT_GT(true_wins, 990);
}

TEST(TimeInTurns, AlternatesAndDropsOnlyTheOneThatFails) {
  std::string turns;
  const auto contender = [&](char name, double seconds, int64_t lasts) -> Contender {
    return [=, &turns](int repeats) {
      if (std::ranges::count(turns, name) == lasts) fail("{} crashed", name);
      turns += name;
      std::vector<double> calls(repeats, seconds);
      calls[0] = 100;  // The first call of a turn finds cold caches.
      return calls;
    };
  };
  const std::vector<Timing> timings = time_in_turns(
      std::vector{contender('a', 0.002, 99), contender('b', 0.004, 3), contender('c', 0.001, 99)}, [](double) {});
  EXPECT_TRUE(turns.starts_with("aabbcccbaacca")) << turns;
  EXPECT_EQ(timings[0].seconds(), 0.002);
  EXPECT_EQ(timings[0].rounds.size(), timings[2].rounds.size());
  EXPECT_EQ(timings[1].failure, "b crashed");
  EXPECT_EQ(pick_winner(timings), 2);
}

}  // namespace
}  // namespace burnish
