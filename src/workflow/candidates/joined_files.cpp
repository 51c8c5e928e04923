#include "workflow/candidates/joined_files.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/error.h"
#include "formats/onnx/reader.h"
#include "ir/seq2seq_parts.h"
#include "measure/comparison.h"
#include "measure/noise_floor.h"
#include "passes/merge_decoders.h"
#include "workflow/candidates/whole_model.h"
#include "workflow/job/encoder_decoder.h"
#include "workflow/job/launcher.h"
#include "workflow/reports/lossy_record.h"
#include "workflow/samples/input_hints.h"
#include "workflow/samples/made_up_steps.h"
#include "workflow/sources/decoder_files.h"

namespace burnish {

namespace fs = std::filesystem;

namespace {

std::string file_of(const std::string& part) { return part + ".onnx"; }

Batch probe_of(Host& host, const Subject& subject) {
  const Graph& graph = subject.graph();
  if (subject.name() == kEncoderPart) return Samples(host, signature_of(graph), {}, {}, &graph).probe(0);
  return made_up_steps(signature_for_samples(signature_of(graph), &graph), {}).probes.back();
}

// What only the other branch reads is filled in, as Optimum fills it.
Batch for_merged(const Signature& merged, Batch probe, bool cached) {
  probe.push_back(
      {std::string(kUseCacheBranch), Tensor::cast_of(Tensor::of<int64_t>({1}, {cached ? 1 : 0}), DType::kBool)});
  const Signature named = signature_for_samples(merged, nullptr);
  DimSizes sizes = sizes_of(named, probe);
  for (const std::string& name : dim_names(named)) sizes.emplace(name, 1);
  for (NamedTensor& input : random_batch(named, sizes, 0)) {
    if (find_tensor(probe, input.name) == nullptr) probe.push_back(std::move(input));
  }
  return probe;
}

class Joining {
 public:
  Joining(Host& host, const Project& project, Report& report, Candidate& whole, OutputFolder& output,
          Progress& progress)
      : host_(host),
        project_(project),
        report_(report),
        whole_(whole),
        output_(output),
        progress_(progress),
        launcher_(host, project.parts.front().options, project.parts.front().device) {}

  void run() {
    progress_.step("joining the ONNX files");
    std::vector<OnnxOutput> outputs;
    outputs.reserve(whole_.parts.size());
    for (const Candidate& part : whole_.parts) {
      outputs.push_back({read_onnx(output_.stage(part.files.front())).graph, output_.stage(file_of(part.part))});
    }
    written_ = write_onnx(with_merged_decoder(outputs));
    try {
      for (size_t index = 0; index < whole_.parts.size(); ++index) check_part(index);
    } catch (const Error& error) {
      return give_up(error.what());
    }
    for (const std::string& name : whole_.files) fs::remove(output_.stage(name));
    record_files();
  }

 private:
  std::vector<OnnxOutput> with_merged_decoder(const std::vector<OnnxOutput>& outputs) {
    try {
      return with_shared_weights(outputs);
    } catch (const Error& error) {
      progress_.warn(text("there is no {}: {}", kMergedDecoderFile, error.what()));
      return with_shared_weights(outputs, false);
    }
  }

  void check_part(size_t index) {
    const Candidate& part = whole_.parts[index];
    if (part.status != Status::kOk) return;
    const Batch probe = probe_of(host_, project_.parts[index]);
    const auto answer = [&](const fs::path& file) {
      const std::unique_ptr<Runner> runner = launcher_.on_target(output_.stage(file), part.precision, true);
      const Batch inputs = in_types_of(*runner, probe);
      if (file != kMergedDecoderFile) return runner->run(inputs).front();
      return runner->run(for_merged(runner->signature(), inputs, part.part == kCachedDecoderPart)).front();
    };
    const Tensor expected = answer(part.files.front());
    const auto check = [&](const fs::path& file) {
      const Tensor actual = answer(file);
      const Difference difference = compare(expected, actual);
      if (difference.error <= std::max(kLosslessTolerance, report_.parts[index].check.noise_floor.value_or(0))) return;
      // Inside a branch ONNX Runtime may fuse other operators, and so round other values.
      const OutputKind kind = report_.parts[index].outputs.front().kind;
      LossMeter meter(kind);
      if (expected.shape == actual.shape && part.precision != "fp32") {
        meter.add(expected, actual);
        if (meter.mean() <= part.budget.value_or(default_budget(kind))) return;
      }
      fail("the first output of {} {}", file, difference.description);
    };
    check(file_of(part.part));

    const auto merged = std::ranges::find(written_, output_.stage(kMergedDecoderFile));
    if (part.part == kEncoderPart || merged == written_.end()) return;
    try {
      check(kMergedDecoderFile);
    } catch (const Error& error) {
      progress_.warn(text("{} is left out, as it failed its check: {}", kMergedDecoderFile, error.what()));
      fs::remove(*merged);
      written_.erase(merged);
    }
  }

  void give_up(const std::string& reason) {
    whole_.status = Status::kFailed;
    whole_.reason = text("its files did not survive being joined: {}", reason);
    progress_.warn(text("{} failed: {}", whole_.name, whole_.reason));
    for (const fs::path& file : written_) fs::remove(file);
    for (size_t index = 0; index < whole_.parts.size(); ++index) own_entry(index).files.clear();
    withdraw(whole_, output_);
    choose_best(report_, project_.parts.front().options);
  }

  // The same candidate in the part's own report.
  Candidate& own_entry(size_t index) {
    return *std::ranges::find(report_.parts[index].candidates, whole_.parts[index].name, &Candidate::name);
  }

  void record_files() {
    if (!std::exchange(whole_.checksums, {}).empty()) record_checksums(whole_, written_);
    whole_.files.clear();
    whole_.size_bytes = 0;
    for (const fs::path& file : written_) {
      whole_.files.push_back(file.filename());
      *whole_.size_bytes += static_cast<int64_t>(fs::file_size(file));
    }
    for (size_t index = 0; index < whole_.parts.size(); ++index) {
      Candidate& part = whole_.parts[index];
      part.files = {file_of(part.part)};
      std::ranges::copy_if(whole_.files, std::back_inserter(part.files),
                           [](const std::string& name) { return !name.ends_with(".onnx"); });
      part.checksums = whole_.checksums;
      std::erase_if(part.checksums,
                    [&](const auto& entry) { return std::ranges::count(part.files, entry.first) == 0; });
      std::tie(own_entry(index).files, own_entry(index).checksums) = std::tie(part.files, part.checksums);
    }
  }

  Host& host_;
  const Project& project_;
  Report& report_;
  Candidate& whole_;
  OutputFolder& output_;
  Progress& progress_;
  Launcher launcher_;
  std::vector<fs::path> written_;
};

}  // namespace

std::vector<fs::path> joined_onnx_names(const Project& project) {
  std::vector<fs::path> names = {kMergedDecoderFile, text("{}_data", kEncoderFile)};
  for (const Subject& subject : project.parts) names.emplace_back(file_of(subject.name()));
  return names;
}

void join_onnx_files(Host& host, const Project& project, Report& whole, OutputFolder& output, Progress& progress) {
  const auto result = std::ranges::find_if(
      whole.candidates, [](const Candidate& each) { return each.runtime == "onnxruntime" && !each.files.empty(); });
  const auto has_files = [](const Candidate& part) { return !part.files.empty(); };
  if (!whole.ok || result == whole.candidates.end() || !std::ranges::all_of(result->parts, has_files)) return;
  Joining(host, project, whole, *result, output, progress).run();
}

}  // namespace burnish
