#include "workflow/lossy/sensitivities.h"

#include <algorithm>
#include <cmath>

#include "passes/precision/narrow_linears.h"
#include "runners/engine_runner.h"
#include "runtime/cpu/routines.h"
#include "workflow/lossy/bit_spread.h"

namespace burnish {
namespace {

// Each probe changes one layer of a model in int8, which runs twice as fast as one in fp32. Any change makes later
// layers round their inputs afresh, so a probe's steps are widened until its own loss stands well above that noise.
constexpr float kCoarseness = 3.5F;
// For a probe that is not finite, or a budget of zero.
constexpr double kLargestLoss = 1e9;

// So that opening each probe does not pack all weights again.
void pack_weights(NarrowLinears& made) {
  for (auto& [node, narrow] : made) {
    ConstantPtr& weight = narrow.constants.front();
    const Tensor panels = Constant::packed(weight, cpu::routines_for(best_isa()).panel_width)->materialize();
    weight = Constant::unpacked(Constant::of(panels), weight->rows());
  }
}

// Nothing averages out the errors of the output layer.
double guessed_loss(const Layer& layer, Method::Chosen all) {
  constexpr double kOutputOverOthers = 4;
  if (layer.kind == Layer::Kind::kTable) return 0;
  return static_cast<double>(layer.weights) * (&layer == output_layer(all) ? kOutputOverOthers : 1);
}

}  // namespace

double Sensitivities::of(const Layer& layer, Method::Chosen all) {
  if (!are_measured()) return guessed_loss(layer, all);
  if (!losses_.contains(&layer)) measure(all);
  return losses_.at(&layer);
}

void Sensitivities::measure(Method::Chosen all) {
  std::vector<const Layer*> owners;
  std::ranges::copy_if(all, std::back_inserter(owners), [](const Layer* layer) { return layer->tied == nullptr; });
  ThreadPool pool(work_.options.threads);
  NarrowLinears fine;
  for (const Layer* layer : owners) {
    // Probes are compared with this very model, so its own errors hardly count, and it can do without GPTQ.
    const InputMoments* measured = moments_->of(*layer);
    InputMoments moments = measured != nullptr ? *measured : InputMoments();
    moments.products.clear();
    NarrowLinears made = narrow_layer(work_.graph, *layer, {}, &moments, pool);
    pack_weights(made);
    fine.merge(made);
  }
  const auto open = [&](const NarrowLinears& made) {
    return open_engine(Model{.parts = {{.graph = with_narrow_linears(work_.graph, all, made)}}},
                       {.threads = work_.options.threads});
  };
  work_.progress.step("finding the layers that need more bits");
  const Exam exam = work_.quick_exam(*open(fine));
  for (size_t done = 0; done < owners.size(); ++done) {
    const Layer& layer = *owners[done];
    NarrowLinears probe = narrow_layer(work_.graph, layer, {.weights = DType::kInt4, .coarseness = kCoarseness},
                                       moments_->of(layer), pool);
    probe.insert(fine.begin(), fine.end());
    const double loss = exam.grade(exam.answers_of(*open(probe))).share() / (kCoarseness * kCoarseness);
    losses_[&layer] = std::isfinite(loss) ? loss : kLargestLoss;
    work_.progress.advance(static_cast<double>(done + 1) / static_cast<double>(owners.size()));
  }
}

}  // namespace burnish
