// The summaries of `run` and `cache`.

#include "cli/summaries.h"
#include "cli/terminal_text.h"

namespace burnish {
namespace {

using namespace flows;

std::string describe_options(const Step& step, const Flow& flow) {
  constexpr size_t kLongest = 40;
  const Field searched = searched_options(step, flow);
  std::vector<std::string> words;
  for (const auto& [name, value] : step.options.members()) {
    if (!searched[name].present())
      words.push_back(text("{}={}", name, value.as_text().size() <= kLongest ? value.as_text() : "..."));
  }
  for (const auto& [name, values] : searched.members())
    words.push_back(text("{} searched over {}", name, values.dump()));
  return join(words);
}

std::string describe_search(const Search& search) {
  constexpr std::array kSamplers = {"sequential", "random", "tpe"};
  return text("{}, {}{}{}", kSamplers[static_cast<size_t>(search.sampler)],
              search.pass_by_pass ? "pass by pass" : "joint",
              search.most_trials > 0 ? text(", at most {} trials", search.most_trials) : "",
              search.most_seconds ? text(", at most {:g} s", *search.most_seconds) : "");
}

std::string plan_of(const RunReport& report) {
  const Workflow& workflow = report.workflow;
  const InputModel& model = workflow.model;
  std::string result =
      line("model: {}{}{}", model.kind == InputModel::Kind::kComposite ? join(model.files) : model.path,
           model.task.empty() ? "" : text(", for {}", model.task),
           model.components.empty() ? "" : text(" ({})", join(model.components)));
  for (size_t index = 0; index < workflow.accelerators.size(); ++index) {
    const Accelerator& accelerator = workflow.accelerators[index];
    for (const Flow& flow : workflow.flows) {
      result += line("passes for {}:", accelerator.provider);
      std::vector<std::string> said;
      std::vector<Row> rows;
      for (const Step& step : planned_steps(workflow, flow, accelerator, said))
        rows.push_back({"", step.name, step.spelled_type, describe_options(step, flow)});
      result += table(std::move(rows), "<<<<");
    }
    if (!report.absences[index].empty()) result += line("  not timed or verified there: {}", report.absences[index]);
  }
  for (const Metric& metric : workflow.metrics) {
    std::vector<std::string> figures;
    figures.reserve(metric.figures.size());
    for (const Figure& figure : metric.figures) figures.push_back(figure.name + (figure.goal ? " (with a goal)" : ""));
    result += line("metric {}: {}", metric.name, join(figures));
  }
  if (workflow.search) result += line("search: {}", describe_search(*workflow.search));
  result += line("output: {}", workflow.output.folder);
  for (const std::string& obstacle : workflow.obstacles) result += line("cannot run: {}", obstacle);
  return result;
}

std::string candidates_of(const Workflow& workflow, const Exploration& found) {
  std::vector<std::string> keys;
  for (const Objective& each : objectives_of(workflow.metrics)) keys.push_back(each.key);
  for (const Metric& metric : keys.empty() ? std::span(workflow.metrics) : std::span<const Metric>())
    keys.push_back(metric.key_of(metric.figures.front()));
  std::vector<Row> rows = {{"candidate", "size"}};
  rows[0].insert(rows[0].end(), keys.begin(), keys.end());
  rows[0].insert(rows[0].end(), {"", ""});
  const auto add = [&](Row row, const Measurements& measured, const Row& ending) {
    for (const std::string& key : keys)
      row.push_back(show("{:.5g}", measured.contains(key) ? std::optional(measured.at(key)) : std::nullopt));
    row.insert(row.end(), ending.begin(), ending.end());
    rows.push_back(std::move(row));
  };
  if (const Measurements baseline = found.baseline(); !baseline.empty()) add({"input", ""}, baseline, {"", ""});
  for (const Attempt& attempt : found.attempts) {
    const TrialResult& result = attempt.result;
    add({attempt.name, show_size(result.error.empty() ? std::optional(result.stage().model_bytes()) : std::nullopt)},
        result.measured, {describe_standing(found, attempt), describe_choices(attempt, workflow)});
  }
  return table(std::move(rows), "<>" + std::string(keys.size(), '>') + "<<");
}

std::string steps_of(const Attempt& attempt) {
  std::vector<Row> rows = {{"pass", "type", "status", "loss", "seconds", "checked"}};
  for (const StepResult& done : attempt.result.steps) {
    const Check& check = done.check;
    rows.push_back({done.step.name, done.step.spelled_type, to_string(check.status),
                    check.is_lossy ? show("{:.2g}", check.loss) : "none",
                    done.reused ? "cached" : text("{:.1f}", done.seconds), check.method});
  }
  return table(std::move(rows), "<<<>><");
}

}  // namespace

std::string summary(const RunReport& report) {
  if (report.dry_run) return plan_of(report);
  if (report.optimization) return summary(*report.optimization);
  std::string result;
  std::string paths;
  for (const Exploration& found : report.explorations) {
    if (!found.ranking.empty()) result += steps_of(found.attempts[found.ranking.front()]) + '\n';
    if (!report.workflow.metrics.empty() || found.attempts.size() > 1)
      result += candidates_of(report.workflow, found) + '\n';
    for (const Attempt& attempt : found.attempts) {
      if (attempt.delivered) paths += line("model: {}", attempt.delivered->model_path());
    }
  }
  result += paths + line("report: {}", report.workflow.output.folder / kPageFile);
  return report.ok() ? result : result + line("failed: {}", report.failure());
}

std::string summary(const CacheListing& listing) {
  const auto count = [](const auto& items) {
    return text("{} {}, {}", items.size(), items.size() == 1 ? "entry" : "entries", describe_size(total_size(items)));
  };
  std::vector<Row> rows = {{"key", "kind", "size", "days idle", ""}};
  for (const auto& item : listing.entries)
    rows.push_back({item.digest.substr(0, 8), item.kind, show_size(item.size_bytes), text("{:.1f}", item.idle_days),
                    item.description});
  std::string result = listing.entries.empty() ? "" : table(std::move(rows), "<<>><");
  if (!listing.removed.empty()) result += line("removed {}", count(listing.removed));
  if (listing.in_use > 0) result += line("{} more would go, and stay while a run may be using them", listing.in_use);
  return result + line("{} in {}", count(listing.entries), listing.folder);
}

}  // namespace burnish
