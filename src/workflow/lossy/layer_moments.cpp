#include "workflow/lossy/layer_moments.h"

#include "base/machine.h"
#include "measure/input_moments.h"

namespace burnish {

bool LayerMoments::has_products() const {
  if (measured_) return !measured_->empty() && !measured_->front().products.empty();
  int64_t bytes = 0;
  for (const Layer& layer : work_.layers) {
    if (layer.kind != Layer::Kind::kLinear) continue;
    const int64_t channels = work_.graph.type(layer.input).fixed(-1);
    bytes += byte_size(DType::kFloat32, channels * std::min(channels, section_width(channels)));
  }
  return work_.realistic && work_.runs_on_engine && bytes < available_memory() / 2;
}

const InputMoments* LayerMoments::of(const Layer& layer) {
  if (layer.kind != Layer::Kind::kLinear || !work_.realistic || !work_.runs_on_engine) return nullptr;
  if (!measured_) {
    // Twins are rounded once, for the inputs of them all.
    std::vector<Values> inputs;
    std::vector<const Layer*> firsts;
    for (const Layer& each : work_.layers) {
      if (each.kind != Layer::Kind::kLinear) continue;
      const size_t place =
          std::ranges::find_if(firsts, [&](const Layer* first) { return are_twins(*first, each); }) - firsts.begin();
      if (place == firsts.size()) {
        firsts.push_back(&each);
        inputs.emplace_back();
      }
      inputs[place].push_back(each.input);
      places_[&each] = place;
    }
    const TapOptions options{.threads = work_.options.threads,
                             .on_progress = [&](double done) { work_.progress.advance(done); }};
    measured_ = joint_moments(work_.graph, inputs, work_.calibration, options, has_products());
  }
  return &measured_->at(places_.at(&layer));
}

}  // namespace burnish
