// The --json document of `run`; docs/workflows.md describes it.

#include <algorithm>
#include <cmath>
#include <ranges>

#include "base/version.h"
#include "flows/command/run.h"
#include "workflow/documents.h"

namespace burnish::flows {
namespace {

Field or_null(const std::string& words) { return words.empty() ? Field() : Field(words); }

Field json_of(const Step& step) {
  return Field::object({{"name", step.name}, {"type", step.spelled_type}, {"options", step.options}});
}

Field json_of(const StepResult& done) {
  const Check& check = done.check;
  return json_of(done.step)
      .set("status", to_string(check.status))
      .set("reason", or_null(check.reason))
      .set("checked", or_null(check.method))
      .set("lossy", check.is_lossy)
      .set("loss", check.loss)
      .set("budget", check.budget)
      .set("seconds", done.seconds)
      .set("cached", done.reused)
      .set("model_path", done.stage ? Field(done.stage->model_path()) : Field());
}

// Each step's is against the model before it, so those of several lossy ones make no sum.
std::optional<double> loss_of(const TrialResult& result) {
  std::optional<double> loss;
  for (const StepResult& step : result.steps) loss = std::max(loss, step.check.loss);
  return result.error.empty() &&
                 std::ranges::count_if(result.steps, [](const StepResult& step) { return step.check.is_lossy; }) <= 1
             ? loss
             : std::nullopt;
}

Field latency_of(const Workflow& workflow, const Measurements& measured) {
  const auto metric = std::ranges::find(workflow.metrics, Metric::Kind::kLatency, &Metric::kind);
  if (metric == workflow.metrics.end()) return {};
  const auto found = measured.contains(metric->name + "-avg") ? measured.find(metric->name + "-avg")
                                                              : measured.find(metric->key_of(metric->figures.front()));
  return found == measured.end() ? Field() : Field(found->second);
}

Field json_of(const Workflow& workflow, const Exploration& found, const Attempt& attempt) {
  const TrialResult& result = attempt.result;
  const Stage* stage = attempt.delivered ? &*attempt.delivered : result.error.empty() ? &result.stage() : nullptr;
  Field files = Field::list();
  for (const std::filesystem::path& file :
       attempt.delivered ? stage->model_files() : std::vector<std::filesystem::path>()) {
    files.push(file.lexically_relative(std::filesystem::absolute(workflow.output.folder).lexically_normal()));
  }
  Field steps = Field::list();
  for (const StepResult& step : result.steps) steps.push(json_of(step));
  Field misses = Field::list();
  for (const Miss& miss : attempt.misses)
    misses.push(Field::object({{"metric", miss.key},
                               {"value", miss.value},
                               {"goal", miss.bound},
                               {"by", std::abs(miss.value - miss.bound)}}));
  const auto rank = std::ranges::find(found.ranking, static_cast<size_t>(&attempt - found.attempts.data()));
  return Field::object(
      {{"name", attempt.name},
       {"accelerator", found.accelerator.label()},
       {"flow", workflow.flows[attempt.flow].name},
       {"whole", attempt.is_whole},
       {"runtime", stage != nullptr ? Field(stage->runtime()) : Field()},
       {"precision", stage != nullptr ? stage->attributes[attribute::kPrecision] : Field()},
       {"status", to_string(result.status())},
       {"reason", or_null(result.reason())},
       {"loss", loss_of(result)},
       {"latency_ms", latency_of(workflow, result.measured)},
       {"size_bytes", stage != nullptr ? Field(result.stage().model_bytes()) : Field()},
       {"model_path", stage != nullptr ? Field(stage->model_path()) : Field()},
       {"files", files},
       {"metrics", Field::object_of(result.measured)},
       {"input_metrics", Field::object_of(result.baseline)},
       {"meets_goals", attempt.meets_goals()},
       {"misses", misses},
       {"pareto", attempt.is_on_front},
       {"rank", rank == found.ranking.end() ? Field() : Field(int64_t{rank - found.ranking.begin() + 1})},
       {"machine", or_null(result.machine)},
       {"node", or_null(result.node)},
       {"steps", steps}});
}

Field plan_of(const RunReport& report) {
  const Workflow& workflow = report.workflow;
  Field plan = Field::list();
  for (size_t index = 0; index < workflow.accelerators.size(); ++index) {
    const Accelerator& accelerator = workflow.accelerators[index];
    for (const Flow& flow : workflow.flows) {
      std::vector<std::string> said;
      Field steps = Field::list();
      for (const Step& step : planned_steps(workflow, flow, accelerator, said))
        steps.push(json_of(step).set("searched", searched_options(step, flow)));
      plan.push(Field::object({{"accelerator", accelerator.label()},
                               {"provider", accelerator.provider},
                               {"absence", or_null(report.absences[index])},
                               {"flow", flow.name},
                               {"steps", steps}}));
    }
  }
  return plan;
}

}  // namespace

Field searched_options(const Step& step, const Flow& flow) {
  Field searched = Field::object();
  for (const std::vector<Step>& place : flow.places) {
    const auto own =
        std::ranges::find_if(place, [&](const Step& each) { return each.name == step.name && each.type == step.type; });
    if (own == place.end()) continue;
    if (place.size() > 1) searched.set("type", Field::list_of(place | std::views::transform(&Step::spelled_type)));
    for (const Choice& choice : own->choices) searched.set(choice.option, Field::list_of(choice.values));
  }
  return searched;
}

std::string describe_choices(const Attempt& attempt, const Workflow& workflow) {
  const Flow& flow = workflow.flows[attempt.flow];
  std::vector<std::string> choices;
  if (workflow.flows.size() > 1) choices.push_back(flow.name);
  for (const StepResult& done : attempt.result.steps) {
    for (const auto& [option, values] : searched_options(done.step, flow).members()) {
      if (option == "type") choices.push_back(done.step.spelled_type);
      if (done.step.options[option].present())
        choices.push_back(text("{}={}", option, done.step.options[option].as_text()));
    }
  }
  return join(choices, " ");
}

std::string document(const RunReport& report) {
  if (report.optimization) return burnish::document(*report.optimization);
  const Workflow& workflow = report.workflow;
  Field candidates = Field::list();
  Field closest;
  for (const Exploration& found : report.explorations) {
    for (const Attempt& attempt : found.attempts) candidates.push(json_of(workflow, found, attempt));
    if (found.closest && !closest.present()) closest = found.attempts[*found.closest].name;
  }
  const Attempt* best = report.best();
  return Field::object({{"format_version", 1},
                        {"command", "run"},
                        {"ok", report.ok()},
                        {"reason", or_null(report.failure())},
                        {"dry_run", report.dry_run},
                        {"model", workflow.model.path},
                        {"output", workflow.output.folder},
                        {"best", best != nullptr ? Field(best->name) : Field()},
                        {"model_path", best != nullptr ? Field(best->delivered->model_path()) : Field()},
                        {"closest", closest},
                        {"files", Field::list_of(report.files)},
                        {"plan", plan_of(report)},
                        {"obstacles", Field::list_of(workflow.obstacles)},
                        {"missing_extras", Field::list_of(report.missing_extras)},
                        {"candidates", candidates},
                        {"warnings", Field::list_of(report.warnings)},
                        {"versions", Field::object({{"burnish", version()}})}})
      .pretty();
}

}  // namespace burnish::flows
