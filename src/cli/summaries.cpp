#include "cli/summaries.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "base/format.h"
#include "measure/noise_floor.h"
#include "workflow/lossy/explain.h"
#include "workflow/printable.h"

namespace burnish {
namespace {

using Row = std::vector<std::string>;

// `alignments` has a '<' or a '>' for each column.
std::string table(std::vector<Row> rows, std::string_view alignments) {
  for (Row& row : rows) std::ranges::transform(row, row.begin(), printable);
  std::vector<size_t> widths(alignments.size());
  for (const Row& row : rows) {
    for (size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], row[column].size());
  }
  std::string lines;
  for (const Row& row : rows) {
    for (size_t column = 0; column < row.size(); ++column) {
      lines += text(alignments[column] == '<' ? "{:<{}}  " : "{:>{}}  ", row[column], widths[column]);
    }
    lines.erase(lines.find_last_not_of(' ') + 1);
    lines += '\n';
  }
  return lines;
}

template <class... Args>
std::string line(std::string_view pattern, const Args&... arguments) {
  return printable(text(pattern, arguments...)) + '\n';
}

std::string show(std::string_view pattern, std::optional<double> number) {
  return number ? text(pattern, *number) : "-";
}

std::string show_latency(std::optional<double> ms) { return ms ? describe_latency(*ms) : "-"; }

std::string show_size(std::optional<int64_t> bytes) { return bytes ? describe_size(*bytes) : "-"; }

std::string candidate_table(const Report& report) {
  std::vector<Row> rows = {{"candidate", "runtime", "precision", "status", "loss", "latency", "speed-up", "size", ""}};
  for (const Candidate& each : report.candidates) {
    const char* mark = each.name == report.best ? "best" : each.name == report.baseline ? "baseline" : "";
    rows.push_back({each.name, each.runtime, each.precision, to_string(each.status), show("{:.2g}", each.loss),
                    show_latency(each.latency_ms), show("{:.2f}x", report.speedup(each)), show_size(each.size_bytes),
                    mark});
  }
  return table(rows, "<<<<>>>><");
}

std::string counts(const std::map<std::string, int64_t>& by_name) {
  std::vector<std::string> items;
  items.reserve(by_name.size());
  for (const auto& [name, count] : by_name) items.push_back(text("{} {}", count, name));
  return items.empty() ? "nothing" : join(items);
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
      lines += line("Fused: {}.", counts(rewrite->patterns->fused)) + near_match_lines(rewrite->patterns->near_matches);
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
    lines +=
        line("  Its loss is {:.2g}{}, {} the budget of {:g}{}.", *candidate.loss,
             report.split ? text(" on {} held-out samples", report.split->held_out) : "", inside ? "inside" : "over",
             *budget, inside && candidate.has_outliers ? ", but too many samples pass ten times that" : "");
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

std::string optimize_summary(const Report& report) {
  std::string lines = candidate_table(report) + '\n';
  if (report.check.samples > 0) lines += line("Checked on {}.", report.check.samples_description);
  if (report.workload) {
    lines += line("Timed at {}, with threads={}.", describe_sizes(report.workload->sizes), report.environment.threads);
  }
  lines += note_lines(report) + lossy_results(report);
  if (!report.ok) return lines + "No candidate passed, so nothing was written.\n";
  return lines + text("Best: {}, in {}\n", report.best, report.output / report.find(report.best)->files.front());
}

std::string conversion_summary(const Report& report) {
  const Candidate& result = report.candidates.front();
  std::string lines = note_lines(report);
  if (!report.ok) return lines + line("Nothing was written. Its check ended as {}: {}", result.status, result.reason);
  lines += lossy_results(report);
  const bool in_folder = std::filesystem::is_directory(report.output);
  lines += text("Wrote {} ({}), ", in_folder ? report.output / result.files.front() : report.output,
                show_size(result.size_bytes));
  if (result.status != Status::kOk) return lines + "unverified.\n";
  if (!result.method.empty()) return lines + text("in {}.\n", result.precision);
  return lines + text("which matches {} to {:.1e}.\n", report.check.values_from, *result.max_error);
}

// The start of the first few rows.
std::string preview(const TensorView& tensor) {
  constexpr int64_t kRows = 8;
  constexpr int64_t kColumns = 8;
  const int64_t rows = tensor.shape.rank() > 1 ? tensor.shape[0] : 1;
  std::string lines;
  for (int64_t row = 0; row < std::min(rows, kRows); ++row) {
    const int64_t columns = tensor.count() / rows;
    for (int64_t column = 0; column < std::min(columns, kColumns); ++column) {
      lines += text(" {:>11.6g}", tensor.real_at(row * columns + column));
    }
    lines += columns > kColumns ? " ...\n" : "\n";
  }
  return rows > kRows ? lines + " ...\n" : lines;
}

std::string profile_table(const BenchResult& result) {
  std::vector<Row> rows = {{"operator", "calls", "time", "share"}};
  for (const OperatorTime& time : result.profile) {
    rows.push_back({time.name, text("{:g}", time.calls), show_latency(time.ms), text("{:.1f}%", 100 * time.share)});
  }
  return text("\n{} on {} at {}\n{}", printable(result.model), result.runtime, printable(describe_sizes(result.sizes)),
              table(rows, "<>>>"));
}

std::string show_count(double count) {
  if (count < 1e6) return text("{:.0f}", count);
  count /= 1e6;
  for (const char* unit : {" million", " billion"}) {
    if (count < 1000) return text("{:.4g}{}", count, unit);
    count /= 1000;
  }
  return text("{:.4g} trillion", count);
}

std::string port_table(const Signature& signature) {
  std::vector<Row> rows;
  rows.reserve(signature.inputs.size() + signature.outputs.size());
  for (const Port& port : signature.inputs)
    rows.push_back({port.optional ? "optional" : "input", port.name, to_string(port.type)});
  for (const Port& port : signature.outputs) rows.push_back({"output", port.name, to_string(port.type)});
  return table(rows, "<<<");
}

std::string operator_table(const std::map<std::string, int64_t>& operators) {
  std::vector<std::pair<std::string, int64_t>> sorted(operators.begin(), operators.end());
  std::ranges::stable_sort(sorted, std::greater(), &std::pair<std::string, int64_t>::second);
  std::vector<Row> rows = {{"operator", "count"}};
  for (const auto& [name, count] : sorted) rows.push_back({name, std::to_string(count)});
  return table(rows, "<>");
}

}  // namespace

std::string summary(const Report& report) {
  return report.command == "optimize" ? optimize_summary(report) : conversion_summary(report);
}

std::string summary(const Inference& inference) {
  std::string lines;
  for (const auto& [name, tensor] : inference.outputs) {
    lines += text("{}: {}{}\n{}", printable(name), tensor.dtype, tensor.shape, preview(tensor));
  }
  if (!inference.labels.empty()) lines += line("labels: {}", join(inference.labels));
  if (!inference.output.empty()) lines += text("Wrote {}\n", inference.output);
  return lines;
}

std::string summary(const Benchmark& benchmark) {
  std::vector<Row> rows = {{"workload", "model", "runtime", "latency", "spread", "samples/s", "speed-up"}};
  std::string profiles;
  for (const BenchResult& result : benchmark.results) {
    rows.push_back({describe_sizes(result.sizes), result.model, result.runtime, show_latency(result.latency_ms),
                    text("{:.0f}%", 100 * result.spread), text("{:.1f}", result.samples_per_second),
                    text("{:.2f}x", result.speedup)});
    if (!result.profile.empty()) profiles += profile_table(result);
  }
  return table(rows, "<<<>>>>") + profiles;
}

std::string summary(const Inspection& inspection) {
  std::vector<Row> facts = {{"format", inspection.format}};
  if (inspection.origin) {
    std::vector<std::string> opsets;
    for (const auto& [domain, version] : inspection.origin->opsets)
      opsets.push_back(text("{} {}", domain.empty() ? "ai.onnx" : domain, version));
    facts.push_back({"IR version", std::to_string(inspection.origin->ir_version)});
    facts.push_back({"opsets", join(opsets)});
  }
  const Flops& flops = inspection.flops;
  facts.push_back({"nodes", std::to_string(total_of(inspection.operators))});
  facts.push_back({"parameters", show_count(inspection.parameters)});
  facts.push_back({"FLOPs", text("{}{}, at {}", flops.gaps.empty() ? "" : "at least ", show_count(flops.count),
                                 describe_sizes(inspection.sizes))});
  for (const std::string& gap : flops.gaps) facts.push_back({"", gap});
  facts.push_back({"size", show_size(inspection.size_bytes)});
  if (!inspection.missing_operators.empty()) facts.push_back({"the engine lacks", join(inspection.missing_operators)});
  std::string lines =
      text("{}\n{}\n{}", table(facts, "<<"), port_table(inspection.signature), operator_table(inspection.operators));
  for (const std::string& note : inspection.notes) lines += line("{}", note);
  return lines;
}

std::string summary(const Verification& verification) {
  std::vector<Row> rows;
  rows.reserve(verification.sides.size());
  for (const Verification::Side& side : verification.sides) {
    rows.push_back({side.model, side.runtime, side.device, side.latency_ms ? show_latency(side.latency_ms) : ""});
  }
  std::string lines = table(rows, "<<<>");
  for (const std::string& note : verification.notes) lines += line("{}", note);
  for (const auto& [output, kind, loss, budget, fits] : verification.losses) {
    const bool inside = loss <= budget;
    lines += line("The loss of '{}' is {:.2g}, {} the default budget of {:g} for {}{}.", output, loss,
                  inside ? "inside" : "over", budget, kind == OutputKind::kTensor ? "a tensor" : to_string(kind),
                  inside && !fits ? ", but too many samples pass ten times that" : "");
  }
  if (verification.mismatch) return lines + line("Mismatch: {}.", verification.mismatch->message);
  if (!verification.max_error) return lines + "No answers were compared.\n";
  if (std::ranges::any_of(verification.sides, [](const Verification::Side& side) { return !side.precision.empty(); })) {
    return lines + line("The answers are right for their precision, in {} calls on {}.", verification.calls,
                        verification.inputs_from);
  }
  if (verification.max_error > kLosslessTolerance) {
    lines +=
        line("The model amplifies rounding, so errors of up to {:.1e} passed.", verification.noise_floor.value_or(0));
  }
  return lines + line("The answers match to {:.1e}, in {} calls on {}.", *verification.max_error, verification.calls,
                      verification.inputs_from);
}

}  // namespace burnish
