#include "workflow/lossy/mix_search.h"

#include <algorithm>
#include <cmath>

#include "base/format.h"

namespace burnish {
namespace {

struct Sensitivity {
  const Layer* layer;
  Grade alone;
};

// The most sensitive first, but for those that there is no room to keep.
std::vector<Sensitivity> keepable(std::vector<Sensitivity> all, int64_t room) {
  std::ranges::stable_sort(all, std::greater(), [](const Sensitivity& each) { return each.alone.share(); });
  std::vector<Sensitivity> order;
  for (Sensitivity& each : all) {
    const int64_t weights = matmul_weights({&each.layer, 1});
    if (weights > room) continue;
    room -= weights;
    order.push_back(std::move(each));
  }
  return order;
}

LayerList without(LayerList layers, std::span<const Sensitivity> kept) {
  std::erase_if(layers, [&](const Layer* layer) { return std::ranges::count(kept, layer, &Sensitivity::layer) > 0; });
  return layers;
}

std::string reason_for(const Grade& alone) {
  if (std::isinf(alone.loss)) return "lowering it alone gives values that are not finite";
  if (alone.budget == 0) return "the budget allows no loss";
  return text("lowering it alone costs {:.0f}% of the budget", 100 * alone.share());
}

}  // namespace

int64_t matmul_weights(std::span<const Layer* const> layers) {
  int64_t weights = 0;
  for (const Layer* layer : layers) weights += layer->kind == Layer::Kind::kTable ? 0 : layer->weights;
  return weights;
}

Mix search_mix(const LayerList& layers, int64_t most_kept, const MixTrials& trials) {
  constexpr double kShareOfWorkAlone = 0.6;
  std::vector<Sensitivity> measured;
  measured.reserve(layers.size());
  for (const Layer* layer : layers) {
    measured.push_back({layer, trials.quick({layer})});
    trials.on_progress(kShareOfWorkAlone * static_cast<double>(measured.size()) / static_cast<double>(layers.size()));
  }
  const std::vector<Sensitivity> order = keepable(std::move(measured), most_kept);

  // Loss falls as more are kept, so the fewest are found by halving. With none kept, the model is known not to fit.
  size_t too_few = 0;
  size_t enough = order.size();
  while (enough - too_few > 1) {
    const size_t count = (too_few + enough) / 2;
    (trials.full(without(layers, std::span(order).first(count))).fits() ? enough : too_few) = count;
    trials.on_progress(1 - (1 - kShareOfWorkAlone) * std::log(enough - too_few) / std::log(order.size()));
  }
  Mix mix{without(layers, std::span(order).first(enough))};
  for (const auto& [layer, alone] : std::span(order).first(enough)) {
    mix.kept.push_back({layer->name, reason_for(alone), alone.loss});
  }
  return mix;
}

}  // namespace burnish
