#include "flows/command/run.h"

#include <algorithm>

#include "base/environment.h"
#include "flows/cluster/cluster.h"
#include "flows/command/survey.h"
#include "flows/configs/config_text.h"
#include "flows/data/data_sets.h"
#include "flows/drafts/input_stage.h"
#include "flows/outputs/delivery.h"
#include "flows/search/space.h"
#include "flows/steps/kind.h"
#include "flows/steps/optimizations.h"
#include "workflow/cache/upkeep.h"
#include "workflow/optimize.h"
#include "workflow/page/report_page.h"

namespace burnish::flows {
namespace {

Workflow workflow_for(Host& host, const RunRequest& request) {
  const bool is_inline = request.config.starts_with('{') && !std::filesystem::exists(request.config.substr(0, 255));
  const Field config = is_inline ? parse_lenient_json(request.config) : read_config_file(host, request.config);
  const auto read = [&] { return read_workflow(config, request.overrides); };
  Workflow workflow = is_inline ? read() : with_context(text("'{}'", request.config), read);
  workflow.fresh = workflow.fresh || request.clean_cache;
  for (const Accelerator& accelerator : workflow.accelerators) {
    for (const Flow& flow : workflow.flows) planned_steps(workflow, flow, accelerator, workflow.warnings);
  }
  return workflow;
}

// The engine and OpenVINO run wherever Burnish does.
bool leaves_onnx(const Workflow& workflow) {
  return std::ranges::any_of(workflow.flows, [](const Flow& flow) {
    return !flow.places.empty() && step_kind(flow.places.back().front().type).gives == StepKind::Gives::kLastFormat;
  });
}

void warn_of_findings(const Workflow& workflow, const Exploration& found, Progress& progress) {
  if (found.ranking.empty()) return;
  const TrialResult& best = found.attempts[found.ranking.front()].result;
  if (best.status() == Status::kUnverified) {
    progress.warn(text("the model for {} is unverified: {}. Its passes were checked {}", found.accelerator.label(),
                       best.reason(), found.absence.empty() ? "where they could be" : "on the CPU or by emulation"));
  }
  for (const Metric& metric : workflow.metrics) {
    const std::string key = metric.key_of(metric.figures.front());
    const bool has_goal =
        std::ranges::any_of(metric.figures, [](const Figure& figure) { return figure.goal.has_value(); });
    if (!best.measured.contains(key))
      progress.warn(text("{} is not measured for {}{}", metric.name, found.accelerator.label(),
                         has_goal ? ", so its goal is not checked" : ""));
    if (metric.kind != Metric::Kind::kLatency || !best.measured.contains(key) || !best.baseline.contains(key)) continue;
    constexpr double kNoise = 1.1;
    if (best.measured.at(key) > kNoise * best.baseline.at(key)) {
      progress.warn(text("the model for {} is slower than the input model: {} is {:.4g} ms, from {:.4g}",
                         found.accelerator.label(), key, best.measured.at(key), best.baseline.at(key)));
    }
  }
  const auto ran_elsewhere = [&](const Attempt& each) {
    return each.result.error.empty() &&
           each.result.machine.substr(each.result.machine.find(' ')) != best.machine.substr(best.machine.find(' '));
  };
  if (std::ranges::any_of(found.attempts, ran_elsewhere) && std::ranges::any_of(workflow.metrics, &Metric::is_timed)) {
    progress.warn(
        "the candidates were timed on machines of different kinds, so their ranking may be off; each goal was checked "
        "on one");
  }
}

class Run {
 public:
  Run(Host& host, const RunRequest& request, Progress& progress)
      : host_(host),
        request_(request),
        progress_(progress),
        report_{workflow_for(host, request), request.dry_run},
        workflow_(report_.workflow) {}

  RunReport perform() {
    std::map<std::string, std::string> variables;
    try {
      variables = variables_of(host_, workflow_.system);
    } catch (const Error& error) {
      workflow_.obstacles.emplace_back(error.what());
    }
    const EnvironmentScope environment(variables);
    const std::optional<BuildOptions> optimization =
        workflow_.obstacles.empty() ? as_optimization(workflow_, request_.limits) : std::nullopt;
    for (const Accelerator& each : workflow_.accelerators) {
      report_.absences.push_back(request_.ray.empty() && !optimization ? Venue(host_, each, request_.limits).absence()
                                                                       : "");
    }
    anything_is_timed_ = std::ranges::count(report_.absences, "") > 0 || leaves_onnx(workflow_);
    report_.missing_extras = survey(host_, workflow_, anything_is_timed_, !request_.ray.empty());
    if (!request_.dry_run && !workflow_.obstacles.empty()) fail("{}", join(workflow_.obstacles, "; "));
    if (const OutputSettings::Era era = workflow_.output.era; era != OutputSettings::Era::kLater && !optimization) {
      progress_.step(text("the config has keys of Olive {}, so the output has that release's layout",
                          era == OutputSettings::Era::k07 ? "0.7" : "0.6 or earlier"));
    }
    for (const std::string& warning : workflow_.warnings) warn_once(progress_, warning);

    if (!request_.dry_run && optimization) {
      if (!request_.ray.empty())
        progress_.warn(text("--ray is not honoured: {} has no trials to spread", kOptimization));
      report_.optimization = optimize(host_, *optimization, {workflow_.cache_folder, workflow_.fresh}, progress_);
    } else if (!request_.dry_run) {
      work();
    }
    report_.warnings = progress_.warnings();
    return std::move(report_);
  }

 private:
  Trial pattern_for(Cache& cache, const std::filesystem::path& scratch) {
    Trial pattern{.input = input_stage(host_, cache, workflow_.model, progress_),
                  .limits = request_.limits,
                  .metrics = workflow_.metrics,
                  .evaluates_input = workflow_.evaluates_input || needs_baseline(objectives_of(workflow_.metrics)),
                  .fresh_measurements = workflow_.fresh_measurements};
    for (const Need need : needs_of(workflow_, anything_is_timed_)) {
      const size_t index = pattern.data.size();
      pattern.data.push_back(load_data(host_, cache, workflow_.data[index], need, pattern.input,
                                       scratch / std::to_string(index), progress_));
      if (need != Need::kEverything) pattern.data.back().post_process = {};
    }
    return pattern;
  }

  void work() {
    Cache cache(host_, {workflow_.cache_folder, workflow_.fresh}, progress_);
    std::optional<Cluster> cluster;
    if (!request_.ray.empty())
      cluster.emplace(host_, cache, request_.ray, workflow_.accelerators, workflow_.fresh, progress_);
    const TemporaryFolder scratch;
    Trial pattern = pattern_for(cache, scratch.path());
    Delivery delivery(workflow_, pattern.input, progress_);

    for (size_t index = 0; index < workflow_.accelerators.size(); ++index) {
      pattern.accelerator = workflow_.accelerators[index];
      const auto dispatcher = cluster ? cluster->dispatcher(index)
                                      : local_dispatcher(host_, cache, pattern.accelerator, request_.limits, progress_);
      warn_of_findings(workflow_,
                       report_.explorations.emplace_back(explore(host_, workflow_, pattern, *dispatcher, progress_)),
                       progress_);
    }
    progress_.minor_step("writing the output");
    delivery.stage(report_.explorations);
    report_.files = delivery.files();
    report_.warnings = progress_.warnings();
    delivery.publish(report_page(report_));
    if (workflow_.cache_folder.empty()) trim_unnamed_cache();
  }

  Host& host_;
  const RunRequest& request_;
  Progress& progress_;
  RunReport report_;
  Workflow& workflow_;
  bool anything_is_timed_ = true;
};

}  // namespace

std::string RunReport::failure() const {
  std::vector<std::string> failures;
  for (const Exploration& found : explorations) {
    const std::string prefix = explorations.size() > 1 ? found.accelerator.label() + ": " : "";
    if (found.ranking.empty()) failures.push_back(prefix + found.failure());
    // With no search, every flow was asked for.
    for (const Attempt& attempt : found.attempts) {
      if (!found.ranking.empty() && !workflow.search && !attempt.result.error.empty())
        failures.push_back(prefix + attempt.result.error);
    }
  }
  return join(failures, "; ");
}

const Attempt* RunReport::best() const {
  const Attempt* best = nullptr;
  for (const Exploration& found : explorations) {
    const Attempt* own = found.ranking.empty() ? nullptr : &found.attempts[found.ranking.front()];
    if (best == nullptr ||
        (own != nullptr && best->result.status() != Status::kOk && own->result.status() == Status::kOk))
      best = own;
  }
  return best;
}

std::vector<Step> planned_steps(const Workflow& workflow, const Flow& flow, const Accelerator& accelerator,
                                std::vector<std::string>& warnings) {
  const Space space(flow.places);
  std::vector<Step> steps = space.steps_at(Point(space.sizes().size()));
  for (Step& step : steps) step = settled(std::move(step), accelerator, warnings);
  const InputModel& model = workflow.model;
  return with_conversions(std::move(steps), model.kind != InputModel::Kind::kModel || model.path.ends_with(".onnx") ||
                                                model.description["type"].string() == "ONNXModel");
}

RunReport run_workflow(Host& host, const RunRequest& request, Progress& progress) {
  return Run(host, request, progress).perform();
}

std::string config_of(const BuildOptions& options) {
  Field model = Field::object(
      {{"type", options.model.ends_with(".onnx") ? "ONNXModel" : "HfModel"}, {"model_path", options.model}});
  if (!options.task.empty()) model.set("task", options.task);
  if (!options.adapter.empty()) model.set("adapter_path", options.adapter);
  if (!options.revision.empty()) model.set("load_kwargs", Field::object({{"revision", options.revision}}));
  Field pass = Field::object({{"type", kOptimization}});
  for (const auto& [name, value] : optimization_options(options).members()) pass.set(name, value);
  return Field::object(
             {{"input_model", model}, {"passes", Field::object({{"optimize", pass}})}, {"output_dir", options.output}})
             .pretty() +
         '\n';
}

}  // namespace burnish::flows
