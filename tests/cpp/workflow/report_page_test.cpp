#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "support/reports.h"
#include "workflow/documents.h"
#include "workflow/page/labels.h"
#include "workflow/page/plot.h"
#include "workflow/page/report_page.h"
#include "workflow/page/snippet.h"
#include "workflow/page/verdict.h"

namespace burnish {
namespace {

using testing::HasSubstr;
using testing::Not;

// Of the first element after `anchor` that has it.
double attribute_after(const std::string& svg, const std::string& anchor, const std::string& name) {
  const std::string start = " " + name + "=\"";
  return std::stod(svg.substr(svg.find(start, svg.find(anchor)) + start.size(), 20));
}

Spot point_of(const std::string& svg, const std::string& name) {
  return {attribute_after(svg, "<title>" + name + ":", "cx"), attribute_after(svg, "<title>" + name + ":", "cy")};
}

TEST(ReportPage, ShowsWhatAMixKeptAndWhatItsLossMeans) {
  const std::string page = report_page(mixed_report());
  for (const char* words :
       {"4.00× as fast, inside the loss budget", "its loss is over the budget", "87.5% of the matmul", "layer.5.output",
        "it is the most sensitive", "0.0021", "96.2%", "<b>110</b>", "QuantizedLinear", "burnish.Embedder("}) {
    EXPECT_THAT(page, HasSubstr(words));
  }
  for (const char* words : {"<script", "src=", "href=", "url(", "@import", "{{", "{%"})
    EXPECT_THAT(page, Not(HasSubstr(words)));
}

TEST(ReportPage, SumsTheLeastOperatorsInOneRow) {
  Report report = mixed_report();
  report.candidates.back().profile.assign(11, {"Add", 1, 1.25, 1.0 / 11});
  EXPECT_THAT(report_page(report), HasSubstr(R"(3 more<td><td class="number">3.75 ms)"));
}

TEST(ReportPage, EveryNameStaysText) {
  const std::string name = "\"'><x-injected>\x1b{{ model }}";
  Report report = mixed_report();
  Candidate& best = report.candidates.back();
  best.name = best.reason = best.method = best.precision = report.best = name;
  best.kept = {{name, name}};
  best.profile = {{name, 1, 1, 1}};
  best.meaning.flips = {1, 2, {{1, name, false, name, name}}};
  report.model = report.task = report.revision = report.architecture = report.outputs[0].name = name;
  report.output = name;
  report.inputs = report.notes = report.warnings = best.files = {name};
  report.workload = {{{name, 1}}, {name}};
  report.rewrite = {.patterns = RaiseReport{{{name, 1}}, {{name, name, name}}}, .missing_operators = {name}};
  const std::string page = report_page(report);
  EXPECT_THAT(page, HasSubstr("&#34;&#39;&#62;&#60;x-injected&#62;\\x1b{{ model }}"));
  for (const char* words : {"<x-injected", "\"'>", "\x1b"}) EXPECT_THAT(page, Not(HasSubstr(words)));
}

TEST(ReportPage, APrivateTextReachesNoFile) {
  Report report = mixed_report();
  report.candidates.back().meaning.flips = {2, 50, {{17, "a secret", true, "no", "yes"}, {3, "built in", false}}};
  for (const std::string& file : {report_page(report), document(report)}) {
    EXPECT_THAT(file, Not(HasSubstr("a secret")));
    EXPECT_THAT(file, HasSubstr("built in"));
  }
  EXPECT_THAT(report_page(report), HasSubstr("Number 17"));
}

TEST(ReportPage, NeedsNothingMeasured) {
  Report report = mixed_report();
  for (Candidate& each : report.candidates) each = {.name = each.name, .reason = "--no-check", .method = each.method};
  const std::string page = report_page(report);
  EXPECT_THAT(page, HasSubstr("Written, but not verified"));
  EXPECT_THAT(page, Not(HasSubstr("<svg")));
}

TEST(Verdict, OwnsUpToASlowerOrWorseResult) {
  Report report = mixed_report();
  Candidate& best = report.candidates.back();
  EXPECT_FALSE(verdict_of(report).has_catch);
  best.has_outliers = true;
  EXPECT_EQ(verdict_of(report).headline, "4.00× as fast, but outside the loss budget");
  best.has_outliers = false;
  best.loss = 0.002;
  best.latency_ms = 50;
  EXPECT_EQ(verdict_of(report).headline, "Slower than the baseline, and outside the loss budget");
  EXPECT_TRUE(verdict_of(report).has_catch);
  report.best = "engine";
  EXPECT_EQ(verdict_of(report).headline, "2.00× as fast, with the same answers");
}

TEST(Plot, PutsEachCandidateOnItsSideOfTheBudget) {
  Report report = mixed_report();
  report.candidates.push_back(timed_candidate("of-a-looser-output", 0.005, 30));
  report.candidates.back().budget = 0.01;
  const std::string svg = speed_and_loss_plot(report, 900, 360);
  const double budget = attribute_after(svg, "<line class=\"budget\"", "x1");
  EXPECT_EQ(point_of(svg, "onnx").x, point_of(svg, "engine").x);
  EXPECT_LT(point_of(svg, "engine").x, point_of(svg, "engine-int8").x);
  EXPECT_LT(point_of(svg, "engine-int8").x, budget);
  EXPECT_LT(point_of(svg, "of-a-looser-output").x, budget);
  EXPECT_GT(point_of(svg, "engine-int4").x, budget);
  const auto rise = [&](const char* name) { return point_of(svg, "onnx").y - point_of(svg, name).y; };
  EXPECT_GT(rise("engine"), 0);
  EXPECT_NEAR(rise("engine-int8"), 3 * rise("engine"), 0.3);  // Places are rounded to tenths.
}

TEST(Plot, StaysInItsFrameAtAnyBudgetAndLoss) {
  for (const double budget : {0.0, 1e-30, 1e-3, 1e30}) {
    for (const double loss : {0.0, 2e-9, 0.5, 1e300}) {
      Report report = mixed_report();
      report.outputs[0].budget = budget;
      report.candidates.back().loss = loss;
      report.candidates[2].loss = NAN;
      const std::string svg = speed_and_loss_plot(report, 360, 400);
      const Box frame{0, 0, 360, 400};
      EXPECT_TRUE(frame.holds(Box::around(point_of(svg, "engine-int8"), 0, 0))) << budget << ", " << loss;
      EXPECT_TRUE(frame.holds(Box::around({attribute_after(svg, "<line class=\"budget\"", "x1"), 0}, 0, 0)));
      EXPECT_THAT(svg, Not(HasSubstr("nan")));
    }
  }
}

TEST(Labels, NeverCollideHoweverCrowded) {
  const Box bounds{0, 0, 310, 320};
  for (uint32_t seed = 0; seed < 40; ++seed) {
    std::mt19937 random(seed);
    const uint32_t spread = 1 + seed * seed / 6;  // From all on one spot to all over.
    std::vector<LabelWish> wishes(10);
    for (LabelWish& wish : wishes)
      wish = {{20.0 + random() % spread, 20.0 + random() % spread}, 30.0 + random() % 110, 16};
    const auto labels = place_labels(wishes, {bounds});
    for (size_t one = 0; one < labels.size(); ++one) {
      ASSERT_TRUE(labels[one]) << seed;
      const Box& box = labels[one]->box;
      EXPECT_TRUE(bounds.holds(box));
      for (size_t other = 0; other < one; ++other) EXPECT_FALSE(box.overlaps(labels[other]->box)) << seed;
      for (const LabelWish& wish : wishes) EXPECT_FALSE(box.overlaps(Box::around(wish.point, 10, 10))) << seed;
    }
  }
}

TEST(Snippet, UsesTheClassForTheTask) {
  Report report = mixed_report();
  EXPECT_EQ(loading_snippet(report)[2], R"(model = burnish.Embedder("out"))");
  report.outputs[0].name = "logits";
  report.task = "text-classification";
  EXPECT_EQ(loading_snippet(report)[2], R"(model = burnish.Classifier("out"))");
  report.task = "fill-mask";
  EXPECT_EQ(loading_snippet(report)[2], R"(session = burnish.InferenceSession("out"))");
  report.task = "text-classification";
  report.files = {"model.burnish"};
  EXPECT_EQ(loading_snippet(report)[2], R"(session = burnish.InferenceSession("out"))");
}

TEST(Snippet, SpellsAnyPath) { EXPECT_EQ(python_literal("a\"b'\\\n模\xff\xe6!"), R"("a\"b'\\\x0a模\udcff\udce6!")"); }

}  // namespace
}  // namespace burnish
