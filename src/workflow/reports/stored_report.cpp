#include "workflow/reports/stored_report.h"

#include <algorithm>
#include <cmath>

#include "base/folder.h"
#include "workflow/output/output_folder.h"

namespace burnish {

namespace fs = std::filesystem;
using models::Config;

namespace {

std::optional<double> real_if_present(const Config& value) {
  return value.present() ? std::optional(value.real()) : std::nullopt;
}

// A report and a candidate both list their parts by name.
Config of_part(const Config& whole, const std::string& part) {
  if (part.empty()) return whole;
  for (const Config& each : whole["parts"].items()) {
    if (each["name"].string() == part) return each;
  }
  return whole[part];  // Absent.
}

OutputRole read_role(const Config& output) {
  using enum OutputKind;
  std::map<std::string, OutputKind> kinds;
  for (const OutputKind kind : {kLogits, kScores, kIntegers, kTensor}) kinds[to_string(kind)] = kind;
  const OutputKind kind = output["kind"].look_up(output["kind"].string(), kinds);
  return {.name = output["name"].string(),
          .kind = kind,
          .per_token = output["per_token"].flag(),
          .budget = output["budget"].real(default_budget(kind))};
}

Candidate read_candidate(const Config& entry) {
  Candidate candidate{.precision = entry["precision"].string(),
                      .status = entry["status"].string() == to_string(Status::kOk) ? Status::kOk : Status::kUnverified,
                      .emulated = entry["emulated"].flag(false)};
  // JSON spells an infinite error as null.
  for (const auto& [name, error] : entry["probe_errors"].members()) candidate.probe_errors[name] = error.real(INFINITY);
  return candidate;
}

}  // namespace

StoredReport::StoredReport(const fs::path& folder) : report_(Config::read_if_present(folder / kReportFile)) {}

std::vector<StoredReport::Checksum> StoredReport::checksums() const {
  std::vector<Checksum> checksums;
  for (const Config& whole : report_["candidates"].items()) {
    std::vector<Config> entries = whole["parts"].items();
    entries.push_back(whole);
    for (const Config& entry : entries) {
      for (const auto& [name, value] : entry["checksums"].members()) {
        const fs::path file = contained_path(name);
        if (std::ranges::count(checksums, file, &Checksum::file) == 0)
          checksums.push_back({file, value.string(), entry["precision"].string()});
      }
    }
  }
  return checksums;
}

std::optional<LossyRecord> StoredReport::lossy_record(const fs::path& file_name, const std::string& part) const {
  const auto is_file = [&](const Config& name) { return fs::path(name.string()).filename() == file_name; };
  for (const Config& whole : report_["candidates"].items()) {
    const Config entry = of_part(whole, part);
    if (!entry["method"].present() || std::ranges::none_of(entry["files"].items(), is_file)) continue;
    const Config model = of_part(report_, part);
    LossyRecord record{.candidate = read_candidate(entry), .mask = model["padding_mask"].string("")};
    for (const Config& output : model["outputs"].items()) record.outputs.push_back(read_role(output));
    return record;
  }
  return std::nullopt;
}

std::optional<double> StoredReport::noise_floor(const std::string& part) const {
  return real_if_present(of_part(report_, part)["check"]["noise_floor"]);
}

std::optional<double> StoredReport::picture_loss(const std::string& runtime) const {
  for (const Config& whole : report_["candidates"].items()) {
    if (whole["runtime"].string() == runtime && whole["picture_loss"].present()) return whole["picture_loss"].real();
  }
  return std::nullopt;
}

}  // namespace burnish
