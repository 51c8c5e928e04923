#include <algorithm>
#include <inja/inja.hpp>

#include "workflow/documents.h"
#include "workflow/page/markup.h"
#include "workflow/page/plot.h"
#include "workflow/page/snippet.h"
#include "workflow/page/template.h"
#include "workflow/page/verdict.h"

namespace burnish {
namespace {

// Keys too, so that nothing in the template can show a string that is not escaped.
inja::json escape_all(inja::json value) {
  if (value.is_string()) return as_markup(value.get<std::string>());
  if (value.is_array()) {
    for (inja::json& item : value) item = escape_all(item);
  }
  if (!value.is_object()) return value;
  inja::json escaped = inja::json::object();
  for (const auto& [key, item] : value.items()) escaped[as_markup(key)] = escape_all(item);
  return escaped;
}

// The places of the candidates that have something to show, the winner's first.
template <class Predicate>
std::vector<size_t> places_of(const Report& report, Predicate has_it) {
  std::vector<size_t> places;
  for (size_t place = 0; place < report.candidates.size(); ++place) {
    const Candidate& candidate = report.candidates[place];
    if (has_it(candidate)) places.insert(candidate.name == report.best ? places.begin() : places.end(), place);
  }
  return places;
}

inja::json page_fields(const Report& report) {
  const Verdict verdict = verdict_of(report);
  double slowest = 0;
  for (const Candidate& candidate : report.candidates) slowest = std::max(slowest, candidate.latency_ms.value_or(0));
  return {{"headline", verdict.headline},
          {"detail", verdict.detail},
          {"has_catch", verdict.has_catch},
          {"slowest", slowest},
          {"snippet", loading_snippet(report)},
          {"winner", places_of(report, [&](const Candidate& each) { return each.name == report.best; })},
          {"baseline", places_of(report, [&](const Candidate& each) { return each.name == report.baseline; })},
          {"lossy", places_of(report, [](const Candidate& each) { return !each.method.empty() && each.loss; })},
          {"profiled", places_of(report, [](const Candidate& each) { return !each.profile.empty(); })}};
}

// Never rounded up to all.
std::string describe_share(double share) {
  return text("{:.1f}%", share < 1 ? std::min(100 * share, 99.9) : 100 * share);
}

// What was not measured shows as a dash.
template <class Describe>
void add_format(inja::Environment& environment, const std::string& name, Describe describe) {
  environment.add_callback(name, 1, [describe](const inja::Arguments& arguments) -> std::string {
    return arguments[0]->is_null() ? "–" : describe(arguments[0]->get<double>());
  });
}

}  // namespace

std::string report_page(const Report& report) {
  // From the document, so that the page cannot hold what that leaves out: the user's texts.
  inja::json fields = inja::json::parse(document(report));
  fields["page"] = page_fields(report);
  fields = escape_all(fields);
  fields["markup"] = {{"style", page_style()},
                      {"wide_plot", speed_and_loss_plot(report, 900, 360)},
                      {"narrow_plot", speed_and_loss_plot(report, 360, 400)}};

  inja::Environment environment;
  add_format(environment, "as_loss", [](double loss) { return text("{:.2g}", loss); });
  add_format(environment, "as_number", [](double number) { return text("{:g}", number); });
  add_format(environment, "as_times", [](double ratio) { return text("{:.2f}×", ratio); });
  add_format(environment, "as_share", describe_share);
  add_format(environment, "as_latency", describe_latency);
  add_format(environment, "as_size", [](double bytes) { return describe_size(static_cast<int64_t>(bytes)); });
  return environment.render(page_template(), fields);
}

}  // namespace burnish
