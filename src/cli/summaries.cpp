#include "cli/summaries.h"

#include <algorithm>

#include "cli/terminal_text.h"
#include "workflow/page/device_facts.h"

namespace burnish {
namespace {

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

// The CPU's provider is always the last.
bool is_on_a_device(const std::vector<Placement>& placement) { return placement.size() > 1; }

}  // namespace

std::string summary(const Inference& inference) {
  std::string lines;
  for (const auto& [name, tensor] : inference.outputs) {
    lines += text("{}: {}{}\n{}", printable(name), tensor.dtype, tensor.shape, preview(tensor));
  }
  if (!inference.labels.empty()) lines += line("labels: {}", join(inference.labels));
  for (size_t image = 0; image < inference.scores.size(); ++image) {
    lines += text("image {}:\n", image + 1);
    for (size_t index = 0; index < inference.texts.size(); ++index) {
      lines += line(" {:5.1f}%  {}", 100 * inference.scores[image][index], inference.texts[index]);
    }
  }
  for (const std::string& transcript : inference.transcripts) lines += line("text: {}", transcript);
  if (is_on_a_device(inference.placement)) lines += line("Ran {}.", describe_placement(inference.placement));
  if (!inference.output.empty()) lines += text("Wrote {}\n", inference.output);
  return lines;
}

std::string summary(const Benchmark& benchmark) {
  const bool generates = std::ranges::any_of(benchmark.results, [](auto& result) { return result.speed.has_value(); });
  std::vector<Row> rows = {{"workload", "model", "runtime", "latency", "spread", "samples/s", "speed-up"}};
  if (generates) rows[0].insert(rows[0].end(), {"prompt tokens/s", "decoding tokens/s"});
  std::string placements;
  std::string profiles;
  for (const BenchResult& result : benchmark.results) {
    rows.push_back({describe_sizes(result.sizes), result.model, result.runtime, show_latency(result.latency_ms),
                    text("{:.0f}%", 100 * result.spread), text("{:.1f}", result.samples_per_second),
                    text("{:.2f}x", result.speedup)});
    if (const auto& speed = result.speed; generates) {
      rows.back().push_back(speed ? text("{:.0f}", speed->prompt) : "");
      rows.back().push_back(speed ? show("{:.1f}", speed->decoding) : "");
    }
    if (is_on_a_device(result.placement)) {
      const std::string ran = line("{} ran {}.", result.model, describe_placement(result.placement));
      if (!placements.contains(ran)) placements += ran;
    }
    if (!result.profile.empty()) profiles += profile_table(result);
  }
  return table(rows, generates ? "<<<>>>>>>" : "<<<>>>>") + placements + profiles;
}

}  // namespace burnish
