#include "workflow/export/onnx_files.h"

#include <algorithm>
#include <deque>
#include <future>
#include <iterator>

#include "base/format.h"
#include "measure/comparison.h"
#include "measure/weights.h"
#include "workflow/export/arrangement.h"
#include "workflow/export/exported_part.h"
#include "workflow/sources/decoder_files.h"

namespace burnish {

namespace fs = std::filesystem;

namespace {

// A browser holds each file in one buffer, which must stay under 2 GiB.
constexpr int64_t kLargestFileForBrowsers = 2'000'000'000;

bool is_decoder(const Subject& part) {
  return onnx_name(part) == kDecoderFile || onnx_name(part) == kDecoderWithPastFile;
}

bool merges(std::span<const Subject> parts, const ExportFlags& flags) {
  return !flags.no_post_process && std::ranges::count_if(parts, is_decoder) == 2;
}

// Where a file goes in the output. transformers.js tells a precision by the name.
fs::path name_in_output(const fs::path& file, const Subject& part, const ExportFlags& flags) {
  if (!flags.for_transformers_js()) return part.place / file;
  return fs::path("onnx") / text("{}{}.onnx", file.stem(), flags.dtype == "fp16" ? "_fp16" : "");
}

// Those that answer a part's calls. transformers.js loads only the merged decoder.
std::vector<fs::path> files_of(const Subject& part, bool merged, const ExportFlags& flags) {
  const bool in_merged = merged && is_decoder(part);
  std::vector<fs::path> names;
  if (!in_merged || !flags.for_transformers_js()) names.push_back(name_in_output(onnx_name(part), part, flags));
  if (in_merged) names.push_back(name_in_output(kMergedDecoderFile, part, flags));
  return names;
}

class FolderExport {
 public:
  FolderExport(Host& host, std::span<const Subject> subjects, const ExportFlags& flags, OutputFolder& output,
               Progress& progress)
      : subjects_(subjects),
        flags_(flags),
        output_(output),
        progress_(progress),
        names_(onnx_file_names(subjects, flags)),
        folder_(output.scratch() / "files") {
    for (const Subject& subject : subjects) {
      const ExportedPart* before = parts_.empty() ? nullptr : &parts_.back();
      parts_.emplace_back(host, subject, flags, output.scratch() / subject.name(), progress).choose_calls(before);
    }
  }

  std::vector<Report> run(bool watch_weights) {
    const std::vector<OnnxOutput> outputs = lowered();
    // The engine works while the disk does, and is gone before ONNX Runtime loads.
    auto engine =
        std::async(std::launch::async, [this] { std::ranges::for_each(parts_, &ExportedPart::record_right_values); });
    progress_.step(text("writing {}", join(names_)));
    std::vector<fs::path> unclaimed = write(outputs, watch_weights);
    engine.get();
    std::vector<Report> reports;
    for (ExportedPart& part : parts_) {
      std::vector<fs::path> files = files_of(part.subject(), merges(subjects_, flags_), flags_);
      const std::vector<fs::path> own = claim(files, unclaimed);
      for (fs::path& file : files) file = folder_ / file.filename();
      part.check(files);
      reports.push_back(part.conclude(own, folder_));
    }
    std::ranges::copy(as_sentences(notes_), std::back_inserter(reports.front().notes));
    if (std::ranges::all_of(reports, &Report::ok)) deliver(reports);
    return reports;
  }

 private:
  std::vector<OnnxOutput> lowered() {
    std::vector<OnnxOutput> outputs;
    outputs.reserve(parts_.size() + 1);
    for (ExportedPart& part : parts_) outputs.push_back({part.lowered(), onnx_name(part.subject())});
    if (outputs.size() > 1) outputs = with_shared_weights(std::move(outputs), merges(subjects_, flags_));
    for (OnnxOutput& each : outputs) each.path = name_in_output(each.path, subjects_.front(), flags_);
    std::erase_if(outputs, [&](const OnnxOutput& each) { return std::ranges::count(names_, each.path) == 0; });
    for (OnnxOutput& each : outputs) each.path = folder_ / each.path.filename();
    return outputs;
  }

  std::vector<fs::path> write(std::span<const OnnxOutput> outputs, bool watch_weights) {
    OnnxWriteOptions options{.opset = flags_.opset};
    // An ONNX file keeps its own metadata.
    if (!subjects_.front().rewrite) options.metadata = subjects_.front().model.metadata;
    // transformers.js fetches only the data files that are named after the file that it loads.
    const size_t together = flags_.for_transformers_js() ? 1 : outputs.size();
    if (flags_.for_transformers_js()) options.max_data_file_bytes = kLargestFileForBrowsers;
    const auto total = static_cast<double>(onnx_size(outputs, options));
    int64_t done = 0;
    options.notes = &notes_;
    options.watch = [&](const TensorView& piece) {
      progress_.advance(std::min(static_cast<double>(done += piece.size_bytes()) / total, 1.0));
      if (!watch_weights || piece.count() < 2 || !find_non_finite(piece)) return;
      // This names the weight, unless the number is a mask's fill.
      for (const Subject& subject : subjects_) check_weights_finite(subject.graph(), [](double) {});
      watch_weights = false;
    };
    fs::create_directories(folder_);
    std::vector<fs::path> files;
    for (size_t first = 0; first < outputs.size(); first += together) {
      std::ranges::copy(write_onnx(outputs.subspan(first, together), options), std::back_inserter(files));
    }
    notes_.erase(std::ranges::unique(notes_).begin(), notes_.end());
    return files;
  }

  // Takes the files of these names out of `unclaimed`, with their data files, and gives the output's names for them.
  static std::vector<fs::path> claim(std::span<const fs::path> names, std::vector<fs::path>& unclaimed) {
    std::vector<fs::path> claimed;
    for (const fs::path& name : names) {
      std::erase_if(unclaimed, [&](const fs::path& file) {
        if (file.stem() == name.stem()) claimed.push_back(name.parent_path() / file.filename());
        return file.stem() == name.stem();
      });
    }
    return claimed;
  }

  void deliver(std::span<Report> reports) {
    for (Report& report : reports) {
      std::vector<std::string>& files = report.candidates.front().files;
      for (const fs::path name : files) fs::rename(folder_ / name.filename(), output_.stage(name));
      // Its file is the one that the part before it brought.
      if (files.empty()) files.push_back(names_.back());
    }
  }

  std::span<const Subject> subjects_;
  const ExportFlags& flags_;
  OutputFolder& output_;
  Progress& progress_;
  std::vector<fs::path> names_;
  fs::path folder_;
  std::deque<ExportedPart> parts_;
  std::vector<std::string> notes_;
};

}  // namespace

std::vector<fs::path> onnx_file_names(std::span<const Subject> parts, const ExportFlags& flags) {
  std::vector<fs::path> names;
  for (const Subject& part : parts) {
    for (const fs::path& name : files_of(part, merges(parts, flags), flags)) {
      std::erase(names, name);
      names.push_back(name);
    }
  }
  return names;
}

std::vector<Report> export_files(Host& host, std::span<const Subject> parts, const ExportFlags& flags,
                                 bool watch_weights, OutputFolder& output, Progress& progress) {
  std::vector<Report> reports = FolderExport(host, parts, flags, output, progress).run(watch_weights);
  fs::remove_all(output.scratch());
  return reports;
}

}  // namespace burnish
