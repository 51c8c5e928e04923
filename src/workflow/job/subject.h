#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "ir/model.h"
#include "workflow/devices/device.h"
#include "workflow/job/build_options.h"
#include "workflow/output/output_folder.h"
#include "workflow/reports/report.h"

namespace burnish {

class SharedLayers;

/// The one part of a model that a job is working on, in the form that its options ask for.
struct Subject {
  Model model;
  /// As they apply to this part.
  BuildOptions options;
  Device device;
  /// Its subfolder of the output. Empty for a model's only part.
  std::filesystem::path place;
  /// Where its tokenizer is, if it has one.
  std::filesystem::path folder;
  /// Of a part whose inputs cannot be told from its signature.
  std::optional<Calls> calls;
  std::vector<OutputRole> outputs;
  /// The input that marks padding, if there is one.
  std::string mask;
  /// By the options, or because the input was built so.
  bool skips_padding = false;
  /// The ONNX file that is the baseline as it was given, and then its data files. Else empty.
  std::vector<std::filesystem::path> given_files;
  /// Their names in the output, where a copy may be a result: not when a dimension is to be fixed. Else empty.
  std::vector<std::filesystem::path> given_names;
  /// Only for a graph from an ONNX file.
  std::optional<RewriteRecord> rewrite;
  std::vector<std::string> notes;
  /// Set where the model's parts have weights in common.
  std::shared_ptr<SharedLayers> shared_layers;
  /// The results of a part that has all of this one's weights. It takes after them, so that those are stored once.
  std::vector<Candidate> leading_results;

  const std::string& name() const { return model.parts.front().name; }
  const Graph& graph() const { return model.parts.front().graph; }
  /// Whether Burnish has already lowered its precision.
  bool has_rounded_layers() const;
  bool is_language_model() const;
  /// The same model around another graph.
  Model with_graph(Graph other) const;
  /// The same model, with per-token outputs that are zero at padding.
  Model with_padding_zeroed() const;
};

constexpr const char* kPageFile = "report.html";

/// Brings a subject that was just loaded into the form that its options ask for. Fails on anything wrong with either.
void apply_options(Subject& subject, Progress& progress);

/// For a graph from an ONNX file: finds what the engine fuses, and with that the padding mask and per-token outputs.
void look_for_patterns(Subject& subject);

/// Samples for the subject's inputs. Fails when a label column that the user named does not suit the model.
Samples samples_for(Host& host, const Subject& subject, const DataSource& data = {});

/// A report with what is known before any work.
Report start_report(const std::string& command, const Subject& subject);

}  // namespace burnish
