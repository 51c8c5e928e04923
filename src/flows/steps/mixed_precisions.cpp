// Choosing the layers that get more bits when they are rounded.

#include <algorithm>

#include "flows/steps/blocks.h"
#include "workflow/lossy/sample_plan.h"
#include "workflow/lossy/sensitivities.h"
#include "workflow/sources/obstacles.h"

namespace burnish::flows {
namespace {

using enum Option::Type;

// Those that lose most for each weight, until they have that `share` of the weights.
std::set<const Layer*> most_sensitive(StepWork& work, const Draft& draft, const Piece& piece, Lowering& lowering,
                                      double share) {
  const Subject subject = subject_of(draft, piece);
  const Samples samples = samples_for(work.place.host, subject);
  Workpiece measured{.graph = lowering.graph(),
                     .layers = lowering.layers(),
                     .realistic = samples.realistic(),
                     .runs_on_engine = engine_obstacle(piece.graph).empty(),
                     .options = lowering.options(),
                     .progress = work.place.progress};
  std::vector<const Layer*> layers;
  double all = 0;
  for (const Layer& layer : measured.layers) {
    if (layer.kind != Layer::Kind::kLinear) continue;
    layers.push_back(&layer);
    all += static_cast<double>(layer.weights);
  }
  const SamplePlan plan(subject, samples, layers);
  measured.calibration = plan.calibration();
  if (plan.affords_search()) measured.quick_exam = [&](const Runner& runner) { return plan.quick_against(runner); };
  Sensitivities losses(measured, std::make_shared<LayerMoments>(measured));
  if (!losses.are_measured()) {
    work.warn("the layers are chosen by a rule, as {}",
              samples.realistic() ? "measuring each would take too long" : "there is no text to measure them on");
  }
  std::vector<const Layer*> ranked = layers;
  std::ranges::stable_sort(ranked, std::greater(), [&](const Layer* layer) {
    return losses.of(*layer, layers) / static_cast<double>(layer->weights);
  });
  std::set<const Layer*> chosen;
  double room = share * all;
  for (const Layer* layer : ranked) {
    if (static_cast<double>(layer->weights) > room) continue;
    room -= static_cast<double>(layer->weights);
    chosen.insert(&lowering.layers()[layer - measured.layers.data()]);
  }
  return chosen;
}

void mark(StepWork& work, Draft& draft) {
  constexpr double kUsualRatio = 0.8;
  const Field& options = work.options;
  const BlockFormat low = BlockFormat{4, 128, false}.changed_by(options);
  const BlockFormat high{options["high_bits"].integer(8), options["high_group_size"].integer(low.size),
                         options["high_sym"].flag(low.symmetric)};
  Field formats = Field::object();
  for (const Piece& piece : draft.pieces) {
    Lowering lowering(work, draft, piece, Lowering::Raises::kLinears);
    const bool only_head = options["algorithm"].string("") == "k_quant_last";
    const std::set<const Layer*> sensitive =
        only_head ? std::set<const Layer*>()
                  : most_sensitive(work, draft, piece, lowering, 1 - options["ratio"].number(kUsualRatio));
    for (const Layer& layer : lowering.layers()) {
      for (const Weights& weights : weights_of(lowering.graph(), layer)) {
        if (!weights.is_table)
          formats.set(weights.module,
                      (sensitive.contains(&layer) || weights.module == kHeadModule ? high : low).settings());
      }
    }
  }
  draft.attributes.set(attribute::kWeightFormats, formats);
}

void vet(const Field& options) {
  const double ratio = options["ratio"].is_list() ? 0 : options["ratio"].number(0);
  if (ratio < 0 || ratio > 1) options["ratio"].refuse("expected a share from 0 to 1, got {}", ratio);
}

void settle(Field& options, const Accelerator& /*accelerator*/, std::vector<std::string>& warnings) {
  settle_bits(options, "bits", warnings);
  if (options["algorithm"].string("k_quant_last") == "k_quant_last") return;
  warnings.push_back(options["algorithm"].remark("in place of {}, Burnish measures what each layer loses",
                                                 options["algorithm"].string()));
  options.erase("algorithm");
}

}  // namespace

std::vector<StepKind> mixed_precisions() {
  constexpr std::string_view kSizes = "16 32 64 128 256 -1";
  return {{.name = "SelectiveMixedPrecision",
           .needs_onnx = false,
           .gives = StepKind::Gives::kAttributes,
           .options = {{"algorithm", kText,
                        "k_quant_last k_quant_mixed k_quant_down snr snr_relative iqe iqe_relative kld_gradient"},
                       {"bits", kInteger, "2 4 8"},
                       {"group_size", kInteger, kSizes},
                       {"sym", kFlag},
                       {"high_bits", kInteger, "4 8"},
                       {"high_group_size", kInteger, kSizes},
                       {"high_sym", kFlag},
                       {"ratio", kNumber, "", "[0.8,0.5,0.9,0.95]"},
                       not_honoured("kld_memory_mode", R"("auto")", "no gradients are computed")},
           .vet = vet,
           .settle = settle,
           .apply = mark}};
}

}  // namespace burnish::flows
