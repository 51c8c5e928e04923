#include "workflow/candidates/whole_model.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include "base/format.h"
#include "ir/seq2seq_parts.h"
#include "passes/share_weights.h"
#include "runtime/artifact.h"
#include "workflow/job/encoder_decoder.h"
#include "workflow/lossy/methods.h"
#include "workflow/lossy/shared_layers.h"
#include "workflow/reports/lossy_record.h"
#include "workflow/sources/source.h"

namespace burnish {

namespace fs = std::filesystem;

namespace {

const Candidate* result_of(const Report& part, const std::string& runtime) {
  const auto found = std::ranges::find_if(
      part.candidates, [&](const Candidate& each) { return each.runtime == runtime && !each.files.empty(); });
  return found == part.candidates.end() ? nullptr : &*found;
}

template <class T>
std::optional<T> sum_of(std::span<const Candidate> parts, std::optional<T> Candidate::* field) {
  T sum{};
  for (const Candidate& part : parts) {
    if (!(part.*field)) return std::nullopt;
    sum += *(part.*field);
  }
  return sum;
}

int severity(const Candidate& candidate) {
  constexpr std::array kRising = {Status::kOk, Status::kUnverified, Status::kRejected, Status::kFailed};
  return static_cast<int>(std::ranges::find(kRising, candidate.status) - kRising.begin());
}

double share_of_budget(const Candidate& candidate) {
  return candidate.loss.value_or(0) == 0 ? 0 : *candidate.loss / candidate.budget.value_or(1);
}

void add_placement(std::vector<Placement>& whole, const Placement& part) {
  auto known = std::ranges::find(whole, part.provider, &Placement::provider);
  if (known == whole.end()) known = whole.insert(known, {part.provider});
  for (const auto& [op, count] : part.operators) known->operators[op] += count;
}

Candidate join_candidates(std::string name, std::vector<Candidate> parts) {
  Candidate whole{.name = std::move(name), .runtime = parts.front().runtime};
  const Candidate& worst = *std::ranges::max_element(parts, {}, severity);
  whole.status = worst.status;
  const bool alike = std::ranges::all_of(parts, [&](const Candidate& part) { return part.reason == worst.reason; });
  whole.reason = alike ? worst.reason : text("{}: {}", worst.part, worst.reason);
  if (sum_of<double>(parts, &Candidate::loss)) {
    const Candidate& lossiest = *std::ranges::max_element(parts, {}, share_of_budget);
    std::tie(whole.loss, whole.budget) = std::tie(lossiest.loss, lossiest.budget);
  }
  whole.latency_ms = sum_of<double>(parts, &Candidate::latency_ms);
  whole.size_bytes = sum_of<int64_t>(parts, &Candidate::size_bytes);
  whole.nodes = sum_of<int64_t>(parts, &Candidate::nodes);
  for (const Candidate& part : parts) {
    if (part.precision != "fp32" && whole.precision == "fp32") {
      std::tie(whole.precision, whole.method) = std::tie(part.precision, part.method);
    }
    if (whole.latency_ms) whole.spread = std::max(whole.spread, part.spread);
    whole.max_error = std::max(whole.max_error, part.max_error);
    whole.has_outliers = whole.has_outliers || part.has_outliers;
    whole.emulated = whole.emulated || part.emulated;
    whole.files.insert(whole.files.end(), part.files.begin(), part.files.end());
    whole.checksums.insert(part.checksums.begin(), part.checksums.end());
    for (const auto& [op, count] : part.fused) whole.fused[op] += count;
    for (const Placement& placement : part.placement) add_placement(whole.placement, placement);
    for (const std::string& op : part.decomposed) {
      if (std::ranges::count(whole.decomposed, op) == 0) whole.decomposed.push_back(op);
    }
  }
  whole.settings = std::ranges::find(parts, whole.precision, &Candidate::precision)->settings;
  whole.parts = std::move(parts);
  return whole;
}

class Joiner {
 public:
  explicit Joiner(Report& whole) : whole_(whole) {}

  void join() {
    for (const Report& part : whole_.parts) {
      for (const Candidate& candidate : part.candidates) {
        if (whole_.find(candidate.name) == nullptr) add_named(candidate);
      }
    }
    for (const char* runtime : {"onnxruntime", "burnish"}) add_result(runtime);
  }

 private:
  static Candidate of_part(const Report& part, Candidate candidate) {
    candidate.part = part.part;
    candidate.budget = part.budget(candidate);
    return candidate;
  }

  // Each part counts by its size as it was given.
  Candidate joined(std::string name, std::vector<Candidate> parts) const {
    Candidate whole = join_candidates(std::move(name), std::move(parts));
    double lowered = 0;
    double all = 0;
    for (size_t index = 0; const Report& part : whole_.parts) {
      const Candidate& own = whole.parts[index++];
      const auto size = static_cast<double>(part.candidates.front().size_bytes.value_or(1));
      lowered += size * own.share_in_precision.value_or(0);
      all += size;
    }
    if (!whole.method.empty()) whole.share_in_precision = lowered / all;
    return whole;
  }

  // A part with no candidate of that name, as one with nothing to lower, brings its lossless result, while the name
  // stays true of the whole.
  void add_named(const Candidate& first) {
    std::vector<Candidate> parts;
    bool borrows = false;
    for (const Report& part : whole_.parts) {
      const Candidate* own = part.find(first.name);
      if (own == nullptr) {
        own = result_of(part, first.runtime);
        if (own != nullptr && !own->method.empty()) return;
        borrows = own != nullptr || borrows;
      }
      const Candidate missing{
          .name = first.name, .runtime = first.runtime, .status = Status::kFailed, .reason = "it was not made"};
      parts.push_back(of_part(part, own != nullptr ? *own : missing));
      parts.back().files.clear();
      parts.back().checksums.clear();
    }
    Candidate whole = joined(first.name, std::move(parts));
    if (!borrows || whole.share_in_precision.value_or(1) >= kLeastShareOfOrder)
      whole_.candidates.push_back(std::move(whole));
  }

  void add_result(const std::string& runtime) {
    std::vector<Candidate> parts;
    size_t finished = 0;
    for (const Report& part : whole_.parts) {
      const Candidate* result = result_of(part, runtime);
      finished += result != nullptr ? 1 : 0;
      const Candidate missing{
          .name = part.baseline, .runtime = runtime, .status = Status::kFailed, .reason = "no candidate passed"};
      parts.push_back(of_part(part, result != nullptr ? *result : missing));
    }
    if (finished < parts.size() && (finished == 0 || runtime == "burnish")) return;
    const auto same = std::ranges::find_if(whole_.candidates, [&](const Candidate& each) {
      return each.runtime == runtime && std::ranges::equal(each.parts, parts, {}, &Candidate::name, &Candidate::name);
    });
    if (same != whole_.candidates.end()) {
      *same = joined(same->name, std::move(parts));
    } else {
      whole_.candidates.push_back(joined(runtime == "burnish" ? "engine-mixed" : "onnx-mixed", std::move(parts)));
    }
  }

  Report& whole_;
};

// What every part says is said once, and the rest with the part's name.
template <class Sentences>
std::vector<std::string> gather(std::span<const Report> parts, const Sentences& sentences_of) {
  std::vector<std::string> all;
  for (const Report& part : parts) {
    for (const std::string& sentence : sentences_of(part)) {
      const bool common = std::ranges::all_of(
          parts, [&](const Report& other) { return std::ranges::count(sentences_of(other), sentence) > 0; });
      if (!common || &part == &parts.front()) all.push_back(common ? sentence : text("{}: {}", part.part, sentence));
    }
  }
  return all;
}

// A weight that lies in panels is compared as it lies.
void share_stored_weights(Model& model) {
  Graph stored;
  std::vector<ConstantPtr*> weights;
  for (Part& part : model.parts) {
    for (Value& value : part.graph.values) {
      if (!value.constant) continue;
      const auto* panels = std::get_if<recipe::Unpacked>(&value.constant->recipe());
      stored.values.push_back({.constant = panels != nullptr ? panels->source : value.constant});
      weights.push_back(&value.constant);
    }
  }
  share_equal_weights(std::array{&stored});
  std::map<std::pair<ConstantPtr, Integers>, ConstantPtr> firsts;
  for (size_t index = 0; ConstantPtr* weight : weights) {
    const Extents& shape = (*weight)->shape();
    *weight =
        firsts.try_emplace({stored.values[index++].constant, {shape.begin(), shape.end()}}, *weight).first->second;
  }
}

}  // namespace

Report whole_report(const BuildOptions& options, std::vector<Report> parts) {
  const Report& first = parts.front();
  Report whole{.command = first.command,
               .model = first.model,
               .revision = first.revision,
               .task = first.task,
               .architecture = first.architecture,
               .target = first.target,
               .arch = first.arch,
               .provider = first.provider,
               .absence = first.absence,
               .precision = options.precision,
               .shape = options.shape,
               .output = first.output,
               .baseline = first.baseline,
               .environment = first.environment};
  whole.notes = gather(parts, [](const Report& part) -> auto& { return part.notes; });
  whole.check.not_checked = gather(parts, [](const Report& part) -> auto& { return part.check.not_checked; });
  for (const Report& part : parts) {
    if (whole.check.values_from.empty()) whole.check.values_from = part.check.values_from;
    whole.check.probes += part.check.probes;
    whole.check.samples += part.check.samples;
    whole.check.settled_by_reference += part.check.settled_by_reference;
  }
  whole.parts = std::move(parts);
  Joiner(whole).join();
  choose_best(whole, options);
  return whole;
}

Report work_on_parts(Project& project, const BuildOptions& options, OutputFolder& output, Progress& progress,
                     FunctionRef<Report(Subject&)> work) {
  if (!project.has_several_parts()) return work(project.parts.front());
  // The first decoder has all weights of the cached one, and the encoder's table as its head.
  const size_t leader = is_encoder_decoder(project) ? 1 : 0;
  const auto shared = is_encoder_decoder(project) ? std::make_shared<SharedLayers>() : nullptr;
  std::vector<Report> parts(project.parts.size());
  for (size_t turn = 0; turn < parts.size(); ++turn) {
    const size_t index = (leader + turn) % parts.size();
    Subject& subject = project.parts[index];
    subject.shared_layers = shared;
    if (subject.name() == kCachedDecoderPart) {
      std::ranges::copy_if(parts[leader].candidates, std::back_inserter(subject.leading_results),
                           [](const Candidate& each) { return !each.files.empty(); });
    }
    progress.set_topic(subject.place);
    parts[index] = work(subject);
    subject.calls.reset();
    subject.shared_layers.reset();
    if (shared) shared->finish_leading_part();
  }
  progress.set_topic("");
  Report whole = whole_report(options, std::move(parts));
  join_engine_files(whole, output);
  return whole;
}

// The first wins ties. Each part's result has already beaten its baseline, or was ordered.
void choose_best(Report& whole, const BuildOptions& options) {
  const auto rank = [&](const Candidate& each) {
    const double filled = orders_loss(options) ? std::min(each.share_in_precision.value_or(0), kLeastShareOfOrder) : 0;
    return std::tuple(-filled, severity(each), std::max(share_of_budget(each), 1.0),
                      each.latency_ms.value_or(INFINITY));
  };
  const Candidate* best = nullptr;
  for (const Candidate& each : whole.candidates) {
    if (each.files.empty() || each.status == Status::kFailed || each.status == Status::kRejected) continue;
    if (best == nullptr || rank(each) < rank(*best)) best = &each;
  }
  whole.ok = best != nullptr && std::ranges::all_of(whole.parts, &Report::ok);
  whole.best = whole.ok ? best->name : "";
}

void withdraw(Candidate& whole, OutputFolder& output) {
  for (const std::string& name : std::exchange(whole.files, {})) fs::remove(output.stage(name));
  for (Candidate& part : whole.parts) part.files.clear();
}

void join_artifacts(std::span<const fs::path> files, const fs::path& joined) {
  Model model;
  for (const fs::path& file : files) {
    Model own = read_artifact(file).model;
    model.metadata = std::move(own.metadata);
    model.parts.push_back(std::move(own.parts.front()));
  }
  share_stored_weights(model);
  write_artifact(model, joined);
}

void join_engine_files(Report& whole, OutputFolder& output) {
  std::vector<fs::path> files;
  for (Report& part : whole.parts) {
    for (Candidate& candidate : part.candidates) {
      if (candidate.runtime != "burnish" || candidate.files.empty()) continue;
      files.push_back(output.stage(candidate.files.front()));
      candidate.files.clear();
      if (result_of(whole, "burnish") != nullptr) candidate.files.emplace_back(kArtifactName);
    }
  }
  for (Candidate& candidate : whole.candidates) {
    if (candidate.runtime != "burnish" || candidate.files.empty()) continue;
    const fs::path joined = output.stage(kArtifactName);
    join_artifacts(files, joined);
    candidate.files = {std::string(kArtifactName)};
    candidate.size_bytes = fs::file_size(joined);
    if (!std::exchange(candidate.checksums, {}).empty()) record_checksums(candidate, {&joined, 1});
    for (Candidate& part : candidate.parts)
      std::tie(part.files, part.checksums) = std::tie(candidate.files, candidate.checksums);
  }
  for (const fs::path& file : files) fs::remove(file);
}

}  // namespace burnish
