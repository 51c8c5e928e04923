// Finding the session settings that run a model fastest.

#include <algorithm>

#include "base/cpu.h"
#include "flows/running_model.h"
#include "flows/steps/kind.h"
#include "measure/timing.h"

namespace burnish::flows {
namespace {

using enum Option::Type;

constexpr int64_t kAllOptimizations = 99;

std::vector<int64_t> listed(const Field& option, std::vector<int64_t> usual) {
  return option.items().empty() ? std::move(usual) : option.integers();
}

Field settings_with(const StepWork& work, const Field& session) {
  const Field& options = work.options;
  const Target& target = work.target();
  Field provider =
      Field::object_of(target.settings(work.input.attributes[attribute::kPrecision].string("")).provider_options);
  for (const Field& given : options["provider_options_list"].items()) {
    for (const auto& [key, value] : given.members()) provider.set(key, value);
  }
  if (target.name == "cuda" && options["enable_cuda_graph"].flag(false)) provider.set("enable_cuda_graph", true);
  if (target.name == "tensorrt" && options["trt_fp16_enable"].flag(false)) provider.set("trt_fp16_enable", true);
  return Field::object({{"execution_provider", Field::list({work.place.venue.accelerator().provider})},
                        {"provider_options", Field::list({provider})},
                        {"io_bind", options["io_bind"].flag(false) || provider["enable_cuda_graph"].present()},
                        {"tuning_op_result", Field()},
                        {"session_options", session.with("extra_session_config", options["extra_session_config"])}});
}

// The first is what the model would get anyway, where the lists allow it.
std::vector<Field> candidates_for(const StepWork& work) {
  const Field& options = work.options;
  const int threads = work.place.venue.limits().threads;
  const int64_t cores = options["cpu_cores"].integer(threads > 0 ? threads : available_cores());
  std::vector<int64_t> counts = {cores};
  while (work.target().is_cpu() && counts.back() > 1 && counts.size() < 4) counts.push_back(counts.back() / 2);
  std::vector<Field> candidates;
  for (const int64_t mode : listed(options["execution_mode_list"],
                                   work.target().is_cpu() ? std::vector<int64_t>{0, 1} : std::vector<int64_t>{0})) {
    for (const int64_t level : listed(options["opt_level_list"], {kAllOptimizations})) {
      for (const int64_t intra : listed(options["intra_thread_num_list"], counts)) {
        for (const int64_t inter :
             listed(options["inter_thread_num_list"],
                    {mode == 0 ? 1 : std::max<int64_t>(cores / std::max<int64_t>(intra, 1), 1)})) {
          if (mode != 0 && inter == 1 && !options["execution_mode_list"].present()) continue;
          candidates.push_back(settings_with(work, Field::object({{"execution_mode", mode},
                                                                  {"graph_optimization_level", level},
                                                                  {"intra_op_num_threads", intra},
                                                                  {"inter_op_num_threads", inter}})));
        }
      }
    }
  }
  return candidates;
}

// Two at a time, so that memory does not grow with their number.
size_t fastest(StepWork& work, std::span<const Field> candidates) {
  const auto turn = turn_to_time();
  const auto open = [&](size_t index) {
    auto model = std::make_unique<RunningModel>(work.place, work.input, candidates[index]);
    model->prepare_timing(work.data, 1);
    return model;
  };
  size_t best = 0;
  std::unique_ptr<RunningModel> holder = open(best);
  for (size_t index = 1; index < candidates.size(); ++index) {
    std::unique_ptr<RunningModel> challenger = open(index);
    const std::array<Contender, 2> contenders = {[&](int repeats) { return holder->time(repeats); },
                                                 [&](int repeats) { return challenger->time(repeats); }};
    const auto advance = [&](double done) {
      work.place.progress.advance((static_cast<double>(index) - 1 + done) / static_cast<double>(candidates.size() - 1));
    };
    if (pick_winner(time_in_turns(contenders, advance)) != 1) continue;
    best = index;
    holder = std::move(challenger);
  }
  return best;
}

void tune(StepWork& work, Draft& draft) {
  const std::vector<Field> candidates = candidates_for(work);
  const bool is_here = work.place.venue.absence().empty();
  if (!is_here) work.warn("nothing was tuned, as {} does not run here", work.place.venue.accelerator().provider);
  draft.attributes.set(attribute::kInferenceSettings,
                       candidates[is_here && candidates.size() > 1 ? fastest(work, candidates) : 0]);
}

void settle(Field& options, const Accelerator& accelerator, std::vector<std::string>& warnings) {
  for (const Field& provider : options["providers_list"].items()) {
    if (provider.string() != accelerator.provider)
      warnings.push_back(provider.remark("{} is not tuned for {}; give it an accelerator of its own", provider.string(),
                                         accelerator.label()));
  }
  options.erase("providers_list").erase("device");
  const std::string_view target = target_of(accelerator).name;
  for (const auto& [option, needs] :
       {std::pair<std::string_view, std::string_view>("enable_cuda_graph", "cuda"), {"trt_fp16_enable", "tensorrt"}}) {
    if (options[option].flag(false) && target != needs)
      warnings.push_back(options[option].remark("corrected to false, as it is only for {}", needs));
  }
  if (target == "dml" && std::ranges::count(options["execution_mode_list"].integers(), 1) > 0) {
    warnings.push_back(options["execution_mode_list"].remark("corrected to [0], as DirectML runs only sequentially"));
    options.erase("execution_mode_list");
  }
}

}  // namespace

std::vector<StepKind> tunings() {
  return {
      {.name = "OrtSessionParamsTuning",
       .old_names = "OrtPerfTuning",
       .gives = StepKind::Gives::kAttributes,
       .takes_data = true,
       .is_timed = true,
       .options = {{"device", kText},
                   {"cpu_cores", kInteger},
                   {"io_bind", kFlag},
                   {"enable_cuda_graph", kFlag},
                   {"providers_list", kTexts},
                   {"provider_options_list"},
                   {"execution_mode_list", kIntegers, "0 1"},
                   {"opt_level_list", kIntegers, "0 1 2 3 99"},
                   {"intra_thread_num_list", kIntegers},
                   {"inter_thread_num_list", kIntegers},
                   {"trt_fp16_enable", kFlag},
                   {"extra_session_config"},
                   not_honoured("force_evaluate_other_eps", "false", "each accelerator is tuned on its own"),
                   not_honoured("enable_profiling", "false", "`burnish bench --profile` gives the time by operator")},
       .settle = settle,
       .apply = tune}};
}

}  // namespace burnish::flows
