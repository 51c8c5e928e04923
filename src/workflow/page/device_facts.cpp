#include "workflow/page/device_facts.h"

#include <algorithm>
#include <cctype>

#include "base/format.h"
#include "workflow/devices/device.h"
#include "workflow/page/written_files.h"
#include "workflow/reports/stored_probes.h"

namespace burnish {
namespace {

std::string describe_settings(const RuntimeSettings& settings) {
  std::vector<std::string> kinds;
  const auto add = [&](std::string_view kind, const std::map<std::string, std::string>& options) {
    std::vector<std::string> pairs;
    pairs.reserve(options.size());
    for (const auto& [key, value] : options) pairs.push_back(text("{}={}", key, value));
    if (!pairs.empty()) kinds.push_back(text("{} options {}", kind, join(pairs)));
  };
  add("provider", settings.provider_options);
  add("session", settings.session_options);
  return kinds.empty() ? "none" : join(kinds, "; ");
}

// Files of which the same is said are named together, and all of them are not named.
template <class Describe>
void add_for_files(std::vector<Fact>& facts, const std::string& label, std::span<const WrittenOnnx> files,
                   Describe describe) {
  std::vector<std::pair<std::string, std::vector<std::string>>> groups;
  for (const WrittenOnnx& file : files) {
    const std::string words = describe(*file.candidate);
    auto group = std::ranges::find(groups, words, [](const auto& each) { return each.first; });
    if (group == groups.end()) group = groups.insert(group, {words, {}});
    group->second.push_back(file.part);
  }
  for (const auto& [words, parts] : groups)
    facts.push_back({label, groups.size() == 1 ? words : text("for {}: {}", join(parts), words)});
}

std::string describe_run(const Report& report, const Candidate& candidate) {
  if (candidate.status == Status::kOk) {
    return candidate.latency_ms ? "checked and timed on the device" : "checked on the device";
  }
  if (!candidate.loss) return text("not checked: {}", candidate.reason);
  const std::string missed =
      report.absence.empty() ? text("not finished on the device: {}", candidate.reason) : "not on the device";
  if (!candidate.emulated) return missed + ". It ran only on this CPU, and was not timed";
  return text(
      "{}. Instead the written file was read back and emulated on this CPU, with its fused operators decomposed{}. So "
      "its loss is not from the device, and it was not timed",
      missed, candidate.precision == "fp32" ? "" : text(" and its values rounded to {}", candidate.precision));
}

std::string how_to_finish(const Report& report, std::span<const WrittenOnnx> files) {
  const auto has_probes = [&](const WrittenOnnx& file) { return has_file(report, file.path_of(kProbesFile)); };
  const std::string folder = shell_word(report.output.string());
  if (std::ranges::none_of(files, has_probes)) {
    return text("no probes were stored, so run `burnish verify {} {}` on a machine that has {}",
                shell_word(report.model), folder, report.provider);
  }
  return text(
      "run `burnish verify {}` on a machine that has {}; without Burnish, run report.html's ONNX Runtime script",
      folder, report.provider);
}

}  // namespace

std::vector<Fact> device_facts(const Report& report) {
  if (!is_for_device(report)) return {};
  std::vector<Fact> facts = {{"Target", text("{}{}, through {}", report.target,
                                             report.arch.empty() ? "" : text(" on {}", report.arch), report.provider)}};
  if (!report.absence.empty()) facts.push_back({"Not here", report.absence});
  const std::vector<WrittenOnnx> files = written_onnx(report);
  add_for_files(facts, "Run", files, [&](const Candidate& each) { return describe_run(report, each); });
  const auto is_unverified = [](const WrittenOnnx& file) { return file.candidate->status != Status::kOk; };
  if (report.ok && std::ranges::any_of(files, is_unverified))
    facts.push_back({"To finish", how_to_finish(report, files)});
  add_for_files(facts, "Settings", files, [](const Candidate& each) {
    const std::string settings = describe_settings(each.settings);
    return settings == "none" ? "none are needed" : text("{} (in {})", settings, kSettingsFile);
  });
  return facts;
}

std::vector<Fact> operator_facts(const Candidate& candidate) {
  std::vector<Fact> facts;
  if (!candidate.fused.empty()) facts.push_back({"Fused operators", describe_counts(candidate.fused)});
  if (!candidate.decomposed.empty())
    facts.push_back({"Decomposed", text("{}, after failing on the device", join(candidate.decomposed))});
  if (!candidate.placement.empty()) facts.push_back({"Ran", describe_placement(candidate.placement)});
  return facts;
}

std::string describe_placement(std::span<const Placement> placement) {
  std::vector<std::string> shares;
  for (const auto& [provider, operators] : placement) {
    const int64_t nodes = total_of(operators);
    // What the first provider left to the others is what a user needs to know.
    if (shares.empty()) {
      shares.push_back(text("{} node{} on {}", nodes, nodes == 1 ? "" : "s", provider));
    } else if (nodes > 0) {
      shares.push_back(text("{} on {} ({})", nodes, provider, describe_counts(operators)));
    }
  }
  return join(shares, "; ");
}

std::string describe_counts(const std::map<std::string, int64_t>& counts) {
  std::vector<std::string> items;
  items.reserve(counts.size());
  for (const auto& [name, count] : counts) items.push_back(text("{} {}", count, name));
  return items.empty() ? "nothing" : join(items);
}

std::string describe_parts(const Candidate& whole) {
  std::vector<std::string> items;
  items.reserve(whole.parts.size());
  for (const Candidate& each : whole.parts) items.push_back(text("{} as {}", each.part, each.name));
  return join(items);
}

std::string describe_picture(const PictureRequest& request) {
  return text("{} x {} pixels, {} step{}, seed {}", request.width, request.height, request.steps,
              request.steps == 1 ? "" : "s", request.seed);
}

std::string shell_word(const std::string& word) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || std::string_view("-_./+:@").contains(letter);
  };
  const std::string start = word.starts_with('-') ? "./" : "";  // Else it would be a flag.
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return start + word;
  std::string quoted = "'" + start;
  for (const char letter : word) quoted += letter == '\'' ? std::string(R"('\'')") : std::string(1, letter);
  return quoted + "'";
}

}  // namespace burnish
