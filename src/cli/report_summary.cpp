// The summaries of `optimize`, `export` and `compile`.
#include <algorithm>
#include <cmath>
#include <ranges>

#include "cli/summaries.h"
#include "cli/terminal_text.h"
#include "workflow/lossy/explain.h"
#include "workflow/page/device_facts.h"
#include "workflow/page/written_files.h"

namespace burnish {
namespace {

std::string candidate_table(const Report& report) {
  std::vector<Row> rows = {{"candidate", "runtime", "precision", "status", "loss", "latency", "speed-up", "size", ""}};
  for (const Candidate& each : report.candidates) {
    const char* mark = each.name == report.best ? "best" : each.name == report.baseline ? "baseline" : "";
    const std::string loss = show(each.emulated ? "{:.2g} (emulated)" : "{:.2g}", each.loss);
    rows.push_back({each.name, each.runtime, each.precision, to_string(each.status), loss,
                    show_latency(each.latency_ms), show("{:.2f}x", report.speedup(each)), show_size(each.size_bytes),
                    mark});
  }
  return table(rows, "<<<<>>>><");
}

// Layers repeat, and so do their near matches.
std::string near_match_lines(const std::vector<RaiseReport::NearMatch>& matches) {
  constexpr size_t kMostLines = 8;
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> nodes;
  for (const auto& [pattern, node, reason] : matches) nodes[{pattern, reason}].push_back(node);
  std::string lines;
  for (const auto& [kind, places] : nodes | std::views::take(kMostLines)) {
    lines += line("Not fused: {} at {}{}: {}.", kind.first, places.front(),
                  places.size() > 1 ? text(" and {} more", places.size() - 1) : "", kind.second);
  }
  return nodes.size() > kMostLines ? lines + "The report lists more near matches.\n" : lines;
}

std::string note_lines(const Report& report) {
  std::string lines;
  if (const auto& rewrite = report.rewrite) {
    if (rewrite->nodes_after) {
      lines += line("Simplified {} node{} to {}.", rewrite->nodes_before, rewrite->nodes_before == 1 ? "" : "s",
                    *rewrite->nodes_after);
    }
    if (rewrite->patterns)
      lines += line("Fused: {}.", describe_counts(rewrite->patterns->fused)) +
               near_match_lines(rewrite->patterns->near_matches);
    if (!rewrite->missing_operators.empty()) lines += line("The engine lacks: {}.", join(rewrite->missing_operators));
  }
  for (const std::string& note : report.notes) lines += line("{}", note);
  return lines;
}

std::string kept_line(const Candidate& candidate) {
  constexpr size_t kMostNames = 3;
  if (candidate.kept.empty()) return "";
  const size_t unnamed = candidate.kept.size() - std::min(candidate.kept.size(), kMostNames);
  return line("  Kept in fp32: {}{}.",
              join(candidate.kept | std::views::take(kMostNames) | std::views::transform(&KeptPart::name)),
              unnamed > 0 ? text(" and {} more, which the report lists", unnamed) : "");
}

std::string lossy_lines(const Report& report, const Candidate& candidate) {
  const double share = candidate.share_in_precision.value_or(1);
  std::string lines = line("{} is {}{}.", candidate.name, candidate.method,
                           share < 1 ? text(", in {:.0f}% of the matmul weights", std::floor(100 * share)) : "");
  if (const auto budget = report.budget(candidate); budget && candidate.loss) {
    const bool inside = candidate.loss <= budget;
    lines += line("  Its {}loss is {:.2g}{}, {} the budget of {:g}{}.", candidate.emulated ? "emulated " : "",
                  *candidate.loss, report.split ? text(" on {} held-out samples", report.split->held_out) : "",
                  inside ? "inside" : "over", *budget,
                  inside && candidate.has_outliers ? ", but too many samples pass ten times that" : "");
  }
  lines += kept_line(candidate);
  for (const std::string& sentence : describe(candidate.meaning)) lines += line("  {}", sentence);
  return lines;
}

// The lossy candidates that were rejected or written, the best one last.
std::string lossy_results(const Report& report) {
  std::string others;
  std::string best;
  for (const Candidate& each : report.candidates) {
    if (!each.method.empty() && each.status == Status::kRejected)
      others += line("{} was rejected: {}.", each.name, each.reason);
    if (!each.method.empty() && !each.files.empty())
      (each.name == report.best ? best : others) += lossy_lines(report, each);
  }
  return others + best;
}

std::string on_one_line(const std::string& answer) {
  std::string result;
  for (const char letter : answer) result += letter == '\n' ? "\\n" : std::string(1, letter);
  return result;
}

std::string language_lines(const Report& report) {
  const Candidate* best = report.find(report.best);
  if (best == nullptr) return "";
  std::string lines;
  if (const auto& speed = best->speed) {
    lines += line("{} reads a prompt at {:.0f} tokens a second{}.", best->name, speed->prompt,
                  speed->decoding ? text(", and generates {:.1f}", *speed->decoding) : "");
  }
  // A lossy one has told it already.
  if (best->method.empty()) {
    for (const std::string& sentence : describe(best->meaning)) lines += line("{}", sentence);
  }
  for (const auto& [prompt, before, after] : best->meaning.answers) {
    lines += line("> {}", prompt);
    lines += before == after ? line("  both:     {}", on_one_line(after))
                             : line("  baseline: {}", on_one_line(before)) + line("  best:     {}", on_one_line(after));
  }
  return lines;
}

std::string fact_lines(const std::vector<Fact>& facts) {
  std::string lines;
  for (const auto& [label, words] : facts) lines += line("{}: {}{}", label, words, words.ends_with('.') ? "" : ".");
  return lines;
}

// On the CPU, there is nowhere else for a node to run.
std::string operator_lines(const Report& report) {
  const Candidate* best = report.find(report.best);
  return best != nullptr && is_for_device(report) ? fact_lines(operator_facts(*best)) : "";
}

// Of a model with one part, or of one part.
std::string findings(const Report& report) {
  std::string lines;
  if (report.check.samples > 0) lines += line("Checked on {}.", report.check.samples_description);
  if (report.workload) {
    lines += line("Timed at {}, with threads={}.", describe_sizes(report.workload->sizes), report.environment.threads);
  }
  return lines + note_lines(report) + lossy_results(report) + language_lines(report) + operator_lines(report);
}

std::string indented(const std::string& lines) {
  std::string result;
  for (const char letter : lines)
    result += result.empty() || result.back() == '\n' ? text("  {}", letter) : std::string(1, letter);
  return result;
}

std::string picture_lines(const Report& report) {
  std::string lines;
  for (const Candidate& each : report.candidates) {
    if (!each.picture_loss || !report.picture) continue;
    lines += line("A seeded picture ({}) from {} has {} loss of {:.2g}.", describe_picture(*report.picture), each.name,
                  each.emulated ? "an emulated" : "a", *each.picture_loss);
  }
  return lines;
}

// For a report that is not ok.
std::string ending_of_parts(const Report& report) {
  std::vector<std::string> failed;
  std::vector<std::string> finished;
  for (const Report& part : report.parts) (part.ok ? finished : failed).push_back(part.part);
  const std::string cause = failed.empty() ? "The whole model did not pass" : "No candidate passed for " + join(failed);
  if (report.files.empty()) return line("{}, so nothing was written.", cause);
  return line("{}. What is finished is in {}: {}.", cause, report.output, join(finished));
}

std::string summary_of_parts(const Report& report) {
  std::string lines = candidate_table(report) + '\n';
  for (Report part : report.parts) {
    part.notes.clear();  // The whole has them.
    lines += line("{}", part.part) + indented(candidate_table(part) + findings(part)) + '\n';
  }
  lines += note_lines(report) + picture_lines(report) + fact_lines(device_facts(report));
  const Candidate* best = report.find(report.best);
  if (best == nullptr) return lines + ending_of_parts(report);
  if (report.command == "optimize") return lines + text("Best: {}, in {}\n", report.best, report.output);
  return lines + text("Wrote {} ({}){}.\n", report.output, show_size(best->size_bytes),
                      best->status == Status::kOk ? "" : ", unverified");
}

std::string optimize_summary(const Report& report) {
  const std::string lines = candidate_table(report) + '\n' + findings(report) + fact_lines(device_facts(report));
  if (!report.ok) return lines + "No candidate passed, so nothing was written.\n";
  return lines + text("Best: {}, in {}\n", report.best, report.output / report.find(report.best)->files.front());
}

std::string conversion_summary(const Report& report) {
  const Candidate& result = report.candidates.front();
  std::string lines = note_lines(report);
  if (!report.ok) return lines + line("Nothing was written. Its check ended as {}: {}", result.status, result.reason);
  lines += lossy_results(report) + operator_lines(report) + fact_lines(device_facts(report));
  const bool in_folder = std::filesystem::is_directory(report.output);
  lines += text("Wrote {} ({}), ", in_folder ? report.output / result.files.front() : report.output,
                show_size(result.size_bytes));
  if (result.status != Status::kOk) return lines + "unverified.\n";
  if (!result.method.empty()) return lines + text("in {}.\n", result.precision);
  return lines + text("which matches {} to {:.1e}.\n", report.check.values_from, *result.max_error);
}

}  // namespace

std::string summary(const Report& report) {
  if (!report.parts.empty()) return summary_of_parts(report);
  return report.command == "optimize" ? optimize_summary(report) : conversion_summary(report);
}

}  // namespace burnish
