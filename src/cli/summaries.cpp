#include "cli/summaries.h"

#include <algorithm>

#include "base/format.h"

namespace burnish {
namespace {

using Row = std::vector<std::string>;

// `alignments` has a '<' or a '>' for each column.
std::string table(const std::vector<Row>& rows, std::string_view alignments) {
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

std::string show(std::string_view pattern, std::optional<double> number) {
  return number ? text(pattern, *number) : "-";
}

std::string show_latency(std::optional<double> ms) { return show(ms < 1 ? "{:.3f} ms" : "{:.2f} ms", ms); }

std::string show_size(std::optional<int64_t> bytes) { return bytes ? text("{:.1f} MB", *bytes / 1e6) : "-"; }

std::string candidate_table(const Report& report) {
  std::vector<Row> rows = {{"candidate", "runtime", "status", "loss", "latency", "speed-up", "size", ""}};
  for (const Candidate& each : report.candidates) {
    const char* mark = each.name == report.best ? "best" : each.name == report.baseline ? "baseline" : "";
    rows.push_back({each.name, each.runtime, to_string(each.status), show("{:.2g}", each.loss),
                    show_latency(each.latency_ms), show("{:.2f}x", report.speedup(each)), show_size(each.size_bytes),
                    mark});
  }
  return table(rows, "<<<>>>><");
}

std::string optimize_summary(const Report& report) {
  std::string lines = candidate_table(report) + '\n';
  if (report.check.samples > 0) lines += text("Checked on {}.\n", report.check.samples_description);
  if (report.workload) {
    lines +=
        text("Timed at {}, with threads={}.\n", describe_sizes(report.workload->sizes), report.environment.threads);
  }
  for (const std::string& note : report.notes) lines += note + '\n';
  if (!report.ok) return lines + "No candidate passed, so nothing was written.\n";
  return lines + text("Best: {}, in {}\n", report.best, report.output / report.find(report.best)->files.front());
}

std::string conversion_summary(const Report& report) {
  const Candidate& result = report.candidates.front();
  std::string lines;
  for (const std::string& note : report.notes) lines += note + '\n';
  if (!report.ok) return lines + text("Nothing was written. Its check ended as {}: {}\n", result.status, result.reason);
  const bool in_folder = std::filesystem::is_directory(report.output);
  lines += text("Wrote {} ({}), ", in_folder ? report.output / result.files.front() : report.output,
                show_size(result.size_bytes));
  if (result.status != Status::kOk) return lines + "unverified.\n";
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
  return text("\n{} at {}\n{}", result.model, describe_sizes(result.sizes), table(rows, "<>>>"));
}

}  // namespace

std::string summary(const Report& report) {
  return report.command == "optimize" ? optimize_summary(report) : conversion_summary(report);
}

std::string summary(const Inference& inference) {
  std::string lines;
  for (const auto& [name, tensor] : inference.outputs) {
    lines += text("{}: {}{}\n{}", name, tensor.dtype, tensor.shape, preview(tensor));
  }
  if (!inference.labels.empty()) lines += text("labels: {}\n", join(inference.labels));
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

}  // namespace burnish
