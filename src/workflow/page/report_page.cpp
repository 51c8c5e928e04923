#include <algorithm>
#include <inja/inja.hpp>
#include <ranges>

#include "workflow/page/device_facts.h"
#include "workflow/page/markup.h"
#include "workflow/page/plot.h"
#include "workflow/page/report_document.h"
#include "workflow/page/report_page.h"
#include "workflow/page/template.h"
#include "workflow/page/usage.h"
#include "workflow/page/verdict.h"
#include "workflow/page/written_files.h"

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

inja::json json_of(const std::vector<Fact>& facts) {
  inja::json list = inja::json::array();
  for (const auto& [label, words] : facts) list.push_back({{"label", label}, {"words", words}});
  return list;
}

// A line's end is escaped like any other control character, so the template joins these.
std::vector<std::string> split_lines(const std::string& words) {
  std::vector<std::string> lines;
  for (const auto line : std::views::split(words, '\n')) lines.emplace_back(line.begin(), line.end());
  return lines;
}

inja::json programs_of(const Report& report) {
  const Programs programs = usage_of(report);
  inja::json list = inja::json::array();
  const auto add = [&](const char* title, const std::string& program) {
    if (!program.empty()) list.push_back({{"title", title}, {"lines", split_lines(program)}});
  };
  add("With Burnish", programs.burnish);
  add("With diffusers", programs.diffusers);
  add("With Optimum", programs.optimum);
  add("With ONNX Runtime alone, which also checks the stored probes", programs.onnxruntime);
  return list;
}

inja::json candidate_fields(const Candidate& candidate) {
  std::vector<Fact> facts = operator_facts(candidate);
  if (!candidate.parts.empty()) facts = {{"Parts", describe_parts(candidate)}};
  const auto picture_loss = candidate.picture_loss ? inja::json(text("{:.2g}", *candidate.picture_loss)) : inja::json();
  if (candidate.picture_loss) facts.push_back({"The seeded picture's loss", picture_loss.get<std::string>()});
  if (const auto& speed = candidate.speed; speed && speed->decoding) {
    facts.push_back({"Tokens a second", text("{:.0f} of a prompt, {:.1f} generated", speed->prompt, *speed->decoding)});
  }
  inja::json answers = inja::json::array();
  for (const auto& [prompt, before, after] : candidate.meaning.answers) {
    answers.push_back({{"prompt", prompt}, {"before", split_lines(before)}, {"after", split_lines(after)}});
  }
  return {
      {"lossy", is_lossy(candidate)}, {"picture_loss", picture_loss}, {"facts", json_of(facts)}, {"answers", answers}};
}

// From the document, so that the page cannot hold what that leaves out: the user's texts.
inja::json fields_of(const Report& report) {
  inja::json fields = inja::json::parse(document(report));
  const Verdict verdict = verdict_of(report);
  inja::json baseline = {{"latency_ms", nullptr}, {"size_bytes", nullptr}};
  double slowest = 0;
  for (size_t place = 0; const Candidate& candidate : report.candidates) {
    inja::json& own = fields["candidates"][place++];
    own["page"] = candidate_fields(candidate);
    if (candidate.name == report.baseline) baseline = own;
    slowest = std::max(slowest, candidate.latency_ms.value_or(0));
  }
  for (size_t place = report.outputs.size(); place-- > 0;) {
    if (report.outputs[place].is_cache()) fields["outputs"].erase(place);
  }
  fields["page"] = {
      {"headline", verdict.headline},
      {"detail", verdict.detail},
      {"has_catch", verdict.has_catch},
      {"part", report.part},
      {"has_parts", !report.parts.empty()},
      {"picture", report.picture ? describe_picture(*report.picture) : ""},
      {"device", json_of(device_facts(report))},
      {"slowest", slowest},
      {"programs", programs_of(report)},
      {"winner", places_of(report, [&](const Candidate& each) { return each.name == report.best; })},
      {"baseline", baseline},
      {"lossy", places_of(report, [](const Candidate& each) { return !each.method.empty() && each.loss; })},
      {"answered", places_of(report, [](const Candidate& each) { return !each.meaning.answers.empty(); })},
      {"caches", std::ranges::count_if(report.outputs, &OutputRole::is_cache)},
      {"profiled", places_of(report, [](const Candidate& each) { return !each.profile.empty(); })}};
  return escape_all(fields);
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
  inja::Environment environment;
  add_format(environment, "as_loss", [](double loss) { return text("{:.2g}", loss); });
  add_format(environment, "as_number", [](double number) { return text("{:g}", number); });
  add_format(environment, "as_figure", [](double number) { return text("{:.{}f}", number, number < 1000 ? 2 : 0); });
  add_format(environment, "as_times", [](double ratio) { return text("{:.2f}×", ratio); });
  add_format(environment, "as_share", describe_share);
  add_format(environment, "as_latency", describe_latency);
  add_format(environment, "as_size", [](double bytes) { return describe_size(static_cast<int64_t>(bytes)); });
  const auto with_findings = [&](const Report& own) {
    inja::json fields = fields_of(own);
    const std::string findings = environment.render(findings_template(), fields);
    fields["markup"]["findings"] = findings;
    return fields;
  };
  std::string parts;
  for (const Report& part : report.parts) parts += environment.render(part_template(), with_findings(part));
  inja::json fields = with_findings(report);
  fields["markup"].update({{"style", page_style()},
                           {"parts", parts},
                           {"wide_plot", speed_and_loss_plot(report, 900, 360)},
                           {"narrow_plot", speed_and_loss_plot(report, 360, 400)}});
  return environment.render(page_template(), fields);
}

}  // namespace burnish
