#include "workflow/subject.h"

#include <algorithm>
#include <utility>

#include "base/atomic_file.h"
#include "base/error.h"
#include "base/folder.h"
#include "base/mapped_file.h"
#include "measure/weights.h"
#include "passes/fix_dimensions.h"
#include "passes/outputs.h"
#include "runtime/artifact.h"
#include "workflow/source.h"

namespace burnish {

namespace fs = std::filesystem;

namespace {

void check_supported(const BuildOptions& options) {
  if (options.target != "cpu") fail("'{}' is not a supported target or device; only cpu is, so far", options.target);
  if (options.precision != "auto" && options.precision != "fp32") {
    fail("the precision {} is not supported yet; use auto or fp32", options.precision);
  }
  if (options.output.empty()) fail("the output's path is empty");
}

std::string metadata_of(const Model& model, const std::string& key) {
  const auto found = model.metadata.find(key);
  return found == model.metadata.end() ? "" : found->second;
}

Model load_model(const Source& source, const BuildOptions& options) {
  if (source.kind == Source::Kind::kCheckpoint) {
    Model model = build_model(source.path, options.task);
    const std::string fingerprint = vocabulary_fingerprint(source.folder);
    if (!fingerprint.empty()) model.metadata[kVocabularyKey] = fingerprint;
    return model;
  }
  // A folder that Burnish wrote has the graph in its engine file, whichever candidate won.
  const bool has_engine_file = fs::is_directory(options.model) && is_file(source.folder / kArtifactName);
  if (source.kind == Source::Kind::kOnnx && !has_engine_file) {
    fail("'{}' is an ONNX file, which is not supported as an input yet; name the checkpoint that it came from",
         source.path);
  }
  const fs::path file = has_engine_file ? source.folder / kArtifactName : source.path;
  // Damaged weights would pass every later check, as the baseline would have them too.
  check_artifact_weights(file);
  Model model = read_artifact(file).model;
  if (!options.task.empty() && options.task != "auto" && options.task != metadata_of(model, "task")) {
    fail("'{}' was compiled for {}, so --task cannot change it", options.model, metadata_of(model, "task"));
  }
  return model;
}

}  // namespace

Model Subject::with_graph(Graph other) const {
  Model copy = model;
  copy.parts.front().graph = std::move(other);
  return copy;
}

Subject prepare_subject(Host& host, const BuildOptions& options, Progress& progress) {
  check_supported(options);
  const Source source = locate_model(host, options.model, options.revision);
  check_apart(source.path, options.output);
  Subject subject{.model = load_model(source, options), .folder = source.folder};
  if (subject.model.parts.size() != 1) fail("a model of {} parts is not supported yet", subject.model.parts.size());
  if (has_foreign_tokenizer(source)) {
    progress.warn(text("the tokenizer and config beside '{}' are another model's, and are left out", source.path));
    subject.folder.clear();
  } else if (is_file(source.folder / "config.json") || is_file(source.folder / "modules.json")) {
    subject.side_files = side_files(source.folder);
  }

  Graph& graph = subject.model.parts.front().graph;
  const bool multi_label = metadata_of(subject.model, "problem_type") == "multi_label_classification";
  subject.outputs = output_roles(graph, metadata_of(subject.model, "task"), multi_label);
  set_budgets(subject.outputs, options.max_loss);
  if (const ValueId mask = find_padding_mask(graph); mask != ValueId::kNone) subject.mask = graph[mask].name;
  subject.skips_padding =
      std::ranges::any_of(graph.body.nodes, [](const Node& node) { return node.is("ZeroPadding"); });
  if (subject.skips_padding && !options.skip_padding) {
    progress.warn(text("'{}' was built with --padding skip, which cannot be undone", options.model));
  }
  if (options.skip_padding && !std::exchange(subject.skips_padding, true)) graph = zero_padded_outputs(graph);
  if (!options.shape.empty()) graph = with_context("--shape", [&] { return fix_dimensions(graph, options.shape); });

  progress.minor_step("reading the weights");
  check_weights_finite(graph, [&](double done) { progress.advance(done); });
  return subject;
}

Report start_report(const std::string& command, const BuildOptions& options, const Subject& subject) {
  return {.command = command,
          .model = options.model,
          .revision = options.revision,
          .task = metadata_of(subject.model, "task"),
          .architecture = metadata_of(subject.model, "architecture"),
          .part = subject.model.parts.front().name,
          .target = options.target,
          .shape = options.shape,
          .skip_padding = subject.skips_padding,
          .output = options.output,
          .outputs = subject.outputs,
          .environment = describe_environment(options.threads)};
}

void stage_side_files(const Subject& subject, std::vector<fs::path> names, OutputFolder& output) {
  for (const SideFile& file : subject.side_files) names.push_back(file.name);
  output.claim(names);
  for (const SideFile& file : subject.side_files) {
    write_file(output.stage(file.name), file.source.empty() ? file.contents : read_file(file.source));
  }
}

}  // namespace burnish
