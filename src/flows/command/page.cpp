// The report.html of `run`.

#include <algorithm>

#include "base/version.h"
#include "flows/command/run.h"
#include "workflow/page/markup.h"
#include "workflow/page/report_page.h"
#include "workflow/page/template.h"

namespace burnish::flows {
namespace {

using Cells = std::vector<std::string>;

std::string element(std::string_view tag, std::string_view words) {
  return text("<{0}>{1}</{0}>", tag, as_markup(words));
}

std::string table_of(const Cells& heads, const std::vector<Cells>& rows) {
  std::string markup = "<div class=\"card scroll\"><table>\n<tr>";
  for (const std::string& head : heads) markup += element("th", head);
  for (const Cells& row : rows) {
    markup += "\n<tr>";
    for (const std::string& cell : row) markup += element("td", cell);
  }
  return markup + "\n</table></div>\n";
}

std::string list_of(std::span<const std::string> lines) {
  std::string markup;
  for (const std::string& line : lines) markup += element("li", line);
  return text("<ul>{}</ul>", markup);
}

std::string shown(const Measurements& measured, const std::string& key) {
  return measured.contains(key) ? text("{:.5g}", measured.at(key)) : "–";
}

std::string tiles_of(const Workflow& workflow, const Attempt& best) {
  const TrialResult& result = best.result;
  std::string markup;
  const auto add = [&](std::string_view label, std::string_view figure, std::string_view detail) {
    markup += text("<div class=\"tile\">{}<dd>{}{}</div>\n", element("dt", label), element("b", figure),
                   element("span", detail));
  };
  for (const auto& [key, figure] : objectives_of(workflow.metrics)) {
    if (result.measured.contains(key))
      add(key, shown(result.measured, key), result.baseline.contains(key) ? "from " + shown(result.baseline, key) : "");
  }
  add("Size", describe_size(result.stage().model_bytes()), result.stage().attributes[attribute::kPrecision].string(""));
  return text("<dl class=\"tiles\">\n{}</dl>\n", markup);
}

std::string candidates_of(const Workflow& workflow, const Exploration& found) {
  Cells keys;
  for (const Metric& metric : workflow.metrics) {
    for (const Figure& figure : metric.figures) keys.push_back(metric.key_of(figure));
  }
  std::vector<Cells> rows;
  const auto add = [&](Cells row, const Measurements& measured) {
    for (const std::string& key : keys) row.push_back(shown(measured, key));
    rows.push_back(std::move(row));
  };
  if (!found.baseline().empty()) add({"input model", "", ""}, found.baseline());
  for (const Attempt& attempt : found.attempts)
    add({attempt.name, describe_choices(attempt, workflow), describe_standing(found, attempt)},
        attempt.result.measured);
  keys.insert(keys.begin(), {"Candidate", "Choices", "Standing"});
  return table_of(keys, rows);
}

std::string steps_of(const Attempt& attempt) {
  std::vector<Cells> rows;
  for (const StepResult& done : attempt.result.steps) {
    const Check& check = done.check;
    rows.push_back({done.step.name, done.step.spelled_type, to_string(check.status),
                    !done.stage            ? check.reason
                    : check.method.empty() ? "it changes no file"
                                           : check.method,
                    !check.loss      ? "–"
                    : check.is_lossy ? text("{:.2g}", *check.loss)
                                     : "none",
                    text("{:.1f} s{}", done.seconds, done.reused ? ", cached" : "")});
  }
  const std::string shortfall = attempt.misses.empty() ? attempt.result.error : join(attempt.misses, "; ");
  return text("<details class=\"part\"{}><summary>{} <span class=\"quiet\">{}</span></summary>\n{}</details>\n",
              attempt.delivered || !shortfall.empty() ? " open" : "", element("code", attempt.name),
              as_markup(shortfall), table_of({"Pass", "Type", "Status", "Checked", "Loss", "Time"}, rows));
}

}  // namespace

std::string describe_standing(const Exploration& found, const Attempt& attempt) {
  if (!attempt.result.error.empty()) return to_string(attempt.result.status());
  if (!attempt.is_whole) return "a part of the flow";
  if (!attempt.misses.empty()) return "misses a goal";
  return &attempt == &found.attempts[found.ranking.front()] ? "best"
         : attempt.is_on_front                              ? "on the front"
                                                            : "meets the goals";
}

std::string report_page(const RunReport& report) {
  const Workflow& workflow = report.workflow;
  const Attempt* best = report.best();
  const bool is_verified = report.ok() && best->result.status() == Status::kOk;
  std::string body = text(
      "<header><p class=\"subject\"><span class=\"brand\">Burnish</span> {}</p>\n<h1{}>{}</h1>\n<p "
      "class=\"detail\">{}</p></header>\n",
      element("bdi", workflow.model.path), is_verified ? "" : " class=\"catch\"",
      best == nullptr ? "There is no model"
      : !report.ok()  ? "Not every model was made"
      : is_verified   ? "The model is made and verified"
                      : "The model is made, and not verified on its device",
      report.ok() ? element("code", best->delivered->model_path().native()) : as_markup(report.failure()));
  if (!report.warnings.empty())
    body += text("<div class=\"card warnings\"><h3>Warnings</h3>{}</div>\n", list_of(report.warnings));
  if (best != nullptr) body += tiles_of(workflow, *best);
  for (const Exploration& found : report.explorations) {
    body += element("h2", text("Candidates for {}", found.accelerator.provider)) + "\n<div class=\"stack\">" +
            candidates_of(workflow, found);
    for (const Attempt& attempt : found.attempts) body += steps_of(attempt);
    body += "</div>\n";
  }
  body += text("<h2>Where it ran</h2>\n<dl class=\"card facts\"><dt>Machine{}<dt>Version<dd>Burnish {}</dl>\n",
               element("dd", best != nullptr ? best->result.machine : machine_identity()), version());
  return text(R"html(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Burnish: {}</title>
<style>{}</style>
</head>
<body>
<main>
{}</main>
</body>
</html>
)html",
              as_markup(workflow.model.path), page_style(), body);
}

}  // namespace burnish::flows
