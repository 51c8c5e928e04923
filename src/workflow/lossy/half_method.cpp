#include "workflow/lossy/half_method.h"

#include <algorithm>
#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "base/error.h"
#include "compiler/gpu/lowering.h"
#include "formats/onnx/standard.h"
#include "measure/magnitudes.h"
#include "passes/decompose.h"
#include "passes/precision/attention_scores.h"
#include "passes/precision/explicit_rounding.h"
#include "passes/precision/narrow.h"
#include "passes/precision/narrow_forms.h"
#include "targets/refused.h"
#include "workflow/job/plain_form.h"

namespace burnish {
namespace {

// Each costs a run on the samples.
constexpr int kMaxRepairs = 16;
// More nodes than this that are kept for one reason share a line of the report.
constexpr size_t kMaxListed = 3;
// The driver lists these itself.
constexpr std::string_view kNotChosen = "its layer was not chosen";

// The file's own, unless the layers have no form of that type there. The writer then raises it, and says so.
int64_t opset_for(const Workpiece& work, DType dtype) {
  int64_t opset = onnx::kOwnOpset;
  if (const auto& origin = work.graph.origin) opset = origin->opsets.contains("") ? origin->opsets.at("") : 0;
  const bool convolves = std::ranges::count(work.layers, Layer::Kind::kConvolution, &Layer::kind) > 0;
  return std::max(opset, onnx::first_opset_taking(convolves ? "Conv" : "MatMul", 0, dtype));
}

// The nearest converted nodes that the one at `place` is, or gets its operands from.
std::vector<size_t> nearest_converted(const Graph& graph, const std::vector<bool>& converted, size_t place) {
  std::vector<size_t> found;
  std::vector<bool> wanted(graph.values.size());
  const auto is_wanted = [&](ValueId output) { return output != ValueId::kNone && wanted[index_of(output)]; };
  for (size_t at = place + 1; at-- > 0;) {
    const Node& node = graph.body.nodes[at];
    if (at != place && std::ranges::none_of(node.outputs, is_wanted)) continue;
    if (converted[at]) {
      found.push_back(at);
    } else {
      for_each_use(node, [&](ValueId value) { wanted[index_of(value)] = is_floating(graph.type(value).dtype); });
    }
  }
  return found;
}

const Graph& given_of(const Workpiece& work) { return work.given != nullptr ? *work.given : work.graph; }

// The CPU's provider computes fp16 in fp32, and fuses what it can itself.
PlainForm form_to_narrow(const Workpiece& work, DType dtype, Form form) {
  if (form == Form::kEngine) {
    return {work.graph, given_of(work), [](const Graph& graph) { return decompose(graph, &gpu_implements); }};
  }
  if (work.target.is_cpu()) return {work.graph, given_of(work)};
  return {work.graph, given_of(work), work.target, dtype};
}

// The user's names are those of the standard operators, whatever has been fused since.
std::vector<size_t> places_named(const Workpiece& work, const PlainForm& form) {
  if (work.options.keep_nodes.empty() && work.options.keep_operators.empty()) return {};
  std::optional<PlainForm> unfused;
  const PlainForm& plain = work.target.is_cpu() ? form : unfused.emplace(work.graph, given_of(work));
  std::vector<size_t> places;
  const auto keep = [&](const PlainForm::Match& match) {
    for (const size_t place : match.places) {
      std::ranges::copy(unfused ? form.counterparts(plain, place) : std::vector{place}, std::back_inserter(places));
    }
  };
  for (const std::string& name : work.options.keep_nodes) keep(plain.named(name));
  for (const std::string& op : work.options.keep_operators) keep(plain.of_operator(op));
  return places;
}

class HalfMethod : public Method {
 public:
  HalfMethod(const Workpiece& work, DType dtype, Form form)
      : work_(work),
        dtype_(dtype),
        form_(form),
        precision_(dtype == DType::kFloat16 ? "fp16" : "bf16"),
        plain_(form_to_narrow(work, dtype, form)),
        named_(places_named(work, plain_)) {}

  Traits traits() const override {
    return {(is_for_engine() ? "engine-" : "onnx-") + precision_, precision_, form_,
            text("{} weights and activations", dtype_), true};
  }

  bool takes(const Layer& /*layer*/) const override { return true; }

  Graph emulate(Chosen chosen) override { return with_explicit_rounding(narrowed(graph(), plan_for(chosen)).graph); }

  Lowered lower(Chosen chosen) override {
    const NarrowingPlan plan = plan_for(chosen);
    const Narrowed result = narrowed(graph(), plan);
    Lowered lowered{.graph = is_for_engine() ? result.graph : decompose_refused(result.graph, work_.target),
                    .kept = kept_parts(plan),
                    .refused = refused(chosen, result.converted)};
    if (!work_.runs_on_engine) {
      lowered.warnings.push_back(
          text("the engine did not run this model, so its values were not measured, and may overflow {} where it is "
               "really computed with",
               dtype_));
    } else if (!work_.realistic && dtype_ == DType::kFloat16) {
      lowered.warnings.emplace_back(
          "the ranges of values were measured on made-up inputs, and real ones may overflow float16; give --data");
    }
    for (const std::string& port : result.wide_ports) {
      lowered.warnings.push_back(text("'{}' stays float32, as its values may be too large for {}", port, dtype_));
    }
    if (std::ranges::count(result.converted, true) == 0) {
      lowered.warnings.push_back(text("no node of this model can safely compute in {}", dtype_));
    }
    return lowered;
  }

 private:
  const Graph& graph() const { return plain_.graph(); }
  bool is_for_engine() const { return form_ == Form::kEngine; }

  Narrowed narrowed(const Graph& source, const NarrowingPlan& plan) const {
    return narrow_floats(source, plan, work_.options.keep_io_types);
  }

  Magnitudes measure(const Graph& measured, const std::string& step) const {
    work_.progress.minor_step(step);
    return measure_magnitudes(
        measured, work_.calibration,
        {.threads = work_.options.threads, .on_progress = [&](double done) { work_.progress.advance(done); }});
  }

  NarrowingPlan plan_for(Chosen chosen) {
    if (!whole_plan_) whole_plan_ = plan_whole_model();
    NarrowingPlan plan = *whole_plan_;
    const std::unordered_set<const Layer*> lowered(chosen.begin(), chosen.end());
    for (const Layer& layer : work_.layers) {
      if (lowered.contains(&layer)) continue;
      for (const Node* node : layer.nodes) {
        for (const size_t place : plain_.parts_of_layer(node)) plan.reasons[place] = kNotChosen;
      }
    }
    return plan;
  }

  struct Ranges {
    Magnitudes values;
    std::vector<float> score_bounds;
  };

  Ranges measure_ranges() const {
    const ScoreWatch watch = watch_scores(graph());
    const Magnitudes found = measure(watch.graph, "measuring ranges");
    const size_t count = graph().values.size();
    Ranges ranges{{std::vector<float>(count), std::vector<bool>(count)}, std::vector<float>(count)};
    for (size_t index = 0; index < count; ++index) {
      if (const ValueId value = watch.values[index]; value != ValueId::kNone) {
        ranges.values.largest[index] = found.largest[index_of(value)];
        ranges.values.not_finite[index] = found.not_finite[index_of(value)];
      }
      if (const ValueId bound = watch.score_bounds[index]; bound != ValueId::kNone) {
        ranges.score_bounds[index] = found.largest[index_of(bound)];
      }
    }
    return ranges;
  }

  NarrowingPlan plan_whole_model() const {
    const Ranges baseline = work_.runs_on_engine ? measure_ranges() : Ranges();
    NarrowingPlan plan = plan_narrowing(
        graph(), {.dtype = dtype_,
                  .opset = is_for_engine() ? std::numeric_limits<int64_t>::max() : opset_for(work_, dtype_),
                  .ranges = baseline.values.largest,
                  .keep_nodes = named_,
                  .for_device = is_for_engine() || !work_.target.is_cpu(),
                  .score_bounds = baseline.score_bounds});
    if (work_.runs_on_engine) repair(plan, baseline.values);
    return plan;
  }

  // Ranges do not show everything: a divisor may round to zero.
  void repair(NarrowingPlan& plan, const Magnitudes& baseline) const {
    // Values keep their names through the passes, so these tell which node each is from.
    Graph marked = graph();
    std::unordered_map<std::string, size_t> places;
    for (size_t place = 0; place < marked.body.nodes.size(); ++place) {
      for (const ValueId output : marked.body.nodes[place].outputs) {
        if (output == ValueId::kNone || baseline.not_finite[index_of(output)]) continue;
        places[marked.values[index_of(output)].name = text("#{}", index_of(output))] = place;
      }
    }
    for (int repairs = 0;; ++repairs) {
      const Narrowed attempt = narrowed(marked, plan);
      const std::optional<size_t> first = first_not_finite(with_explicit_rounding(attempt.graph), places);
      if (!first) return;
      const std::string finding = text("{} gives a value that is not finite in {}", plain_.describe(*first), dtype_);
      const std::vector<size_t> suspects = nearest_converted(graph(), attempt.converted, *first);
      if (suspects.empty() || repairs == kMaxRepairs) fail("{}", finding);
      for (const size_t place : suspects) plan.reasons[place] = finding;
    }
  }

  std::optional<size_t> first_not_finite(const Graph& rounding,
                                         const std::unordered_map<std::string, size_t>& places) const {
    const Magnitudes found = measure(rounding, text("looking for overflow in {}", dtype_));
    std::optional<size_t> first;
    for (size_t index = 0; index < found.not_finite.size(); ++index) {
      const auto place = found.not_finite[index] ? places.find(rounding.values[index].name) : places.end();
      if (place != places.end()) first = std::min(place->second, first.value_or(place->second));
    }
    return first;
  }

  std::vector<const Layer*> refused(Chosen chosen, const std::vector<bool>& converted) const {
    std::vector<const Layer*> layers;
    const auto stays_wide = [&](size_t place) { return !converted[place] && is_product(graph().body.nodes[place]); };
    const auto has_wide_part = [&](const Node* node) {
      return std::ranges::any_of(plain_.parts_of_layer(node), stays_wide);
    };
    std::ranges::copy_if(chosen, std::back_inserter(layers),
                         [&](const Layer* layer) { return std::ranges::any_of(layer->nodes, has_wide_part); });
    return layers;
  }

  std::vector<KeptPart> kept_parts(const NarrowingPlan& plan) const {
    std::vector<std::string_view> reasons;
    std::unordered_map<std::string_view, std::vector<std::string>> nodes;
    for (size_t place = 0; place < plan.reasons.size(); ++place) {
      const std::string& reason = plan.reasons[place];
      if (reason.empty() || reason == kNotChosen) continue;
      if (!nodes.contains(reason)) reasons.emplace_back(reason);
      nodes[reason].push_back(plain_.describe(place));
    }
    std::vector<KeptPart> kept;
    for (const std::string_view reason : reasons) {
      std::vector<std::string>& names = nodes[reason];
      if (names.size() > kMaxListed) {
        names = {text("{} and {} more", join(std::span(names).first(kMaxListed - 1)), names.size() - kMaxListed + 1)};
      }
      for (const std::string& name : names) kept.push_back({name, std::string(reason)});
    }
    return kept;
  }

  const Workpiece& work_;
  DType dtype_;
  Form form_;
  std::string precision_;
  PlainForm plain_;
  /// The nodes that the options keep.
  std::vector<size_t> named_;
  std::optional<NarrowingPlan> whole_plan_;
};

}  // namespace

std::unique_ptr<Method> onnx_half_method(const Workpiece& work, DType dtype) {
  return std::make_unique<HalfMethod>(work, dtype, Form::kFusedOnnx);
}

std::unique_ptr<Method> engine_half_method(const Workpiece& work) {
  return std::make_unique<HalfMethod>(work, DType::kFloat16, Form::kEngine);
}

}  // namespace burnish
