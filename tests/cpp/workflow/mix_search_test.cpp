#include "workflow/lossy/mix_search.h"

#include <gtest/gtest.h>

#include <algorithm>

namespace burnish {
namespace {

// Each layer has 10 weights, and its name is what it adds to the loss. The budget is 10.
std::vector<std::string> kept_of(const std::vector<int>& costs, int64_t most_kept) {
  std::vector<Layer> layers(costs.size());
  LayerList all(costs.size());
  for (size_t i = 0; i < costs.size(); ++i) {
    all[i] =
        &(layers[i] = {
              .kind = Layer::Kind::kLinear, .name = std::to_string(costs[i]), .input = ValueId::kNone, .weights = 10});
  }
  const auto grade = [](const LayerList& lowered) {
    Grade result{.budget = 10};
    for (const Layer* layer : lowered) result.loss += std::stod(layer->name);
    if (result.loss > result.budget) result.shortfall = "over";
    return result;
  };
  const Mix mix = search_mix(all, most_kept, {grade, grade, [](double) {}});
  EXPECT_EQ(mix.lowered.size() + mix.kept.size(), costs.size());
  std::vector<std::string> names(mix.kept.size());
  std::ranges::transform(mix.kept, names.begin(), &KeptPart::name);
  return names;
}

using Names = std::vector<std::string>;

TEST(MixSearch, KeepsTheFewestLayersThatFit) {
  EXPECT_EQ(kept_of({1, 2, 90, 3, 1}, 50), Names{"90"});
  EXPECT_EQ(kept_of({4, 7, 1, 6, 5, 0, 0}, 70), (Names{"7", "6"}));
  EXPECT_EQ(kept_of({20, 30}, 20), (Names{"30", "20"}));
}

TEST(MixSearch, GivesTheMostAccurateMixWithinItsRoom) {
  EXPECT_EQ(kept_of({20, 40, 30, 50}, 25), (Names{"50", "40"}));
  EXPECT_EQ(kept_of({20, 40}, 5), Names{});
}

}  // namespace
}  // namespace burnish
