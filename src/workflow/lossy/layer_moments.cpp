#include "workflow/lossy/layer_moments.h"

#include "base/machine.h"
#include "measure/input_moments.h"

namespace burnish {

bool LayerMoments::has_products() const {
  if (measured_) return !measured_->empty() && !measured_->begin()->second.products.empty();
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
    std::vector<const Layer*> linears;
    Values inputs;
    for (const Layer& each : work_.layers) {
      if (each.kind != Layer::Kind::kLinear) continue;
      linears.push_back(&each);
      inputs.push_back(each.input);
    }
    const TapOptions options{.threads = work_.options.threads,
                             .on_progress = [&](double done) { work_.progress.advance(done); }};
    std::vector<InputMoments> moments = input_moments(work_.graph, inputs, work_.calibration, options, has_products());
    measured_.emplace();
    for (size_t index = 0; index < linears.size(); ++index) (*measured_)[linears[index]] = std::move(moments[index]);
  }
  return &measured_->at(&layer);
}

}  // namespace burnish
