#include "workflow/subject.h"

#include <algorithm>

#include "base/atomic_file.h"
#include "base/error.h"
#include "base/folder.h"
#include "base/mapped_file.h"
#include "formats/onnx/reader.h"
#include "ir/rewriter.h"
#include "measure/weights.h"
#include "passes/fix_dimensions.h"
#include "passes/outputs.h"
#include "runtime/artifact.h"
#include "workflow/forms.h"
#include "workflow/lossy/kept_by_user.h"
#include "workflow/lossy/labels.h"
#include "workflow/lossy/methods.h"
#include "workflow/obstacles.h"
#include "workflow/onnx_input.h"
#include "workflow/source.h"
#include "workflow/stored_probes.h"

namespace burnish {

namespace fs = std::filesystem;

namespace {

void check_supported(const BuildOptions& options) {
  if (options.target != "cpu") fail("'{}' is not a supported target or device; only cpu is, so far", options.target);
  check_precision_flags(options);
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
  const fs::path& file = source.path;
  // Damaged weights would pass every later check, as the baseline would have them too.
  check_artifact_weights(file);
  Model model = read_artifact(file).model;
  if (!options.task.empty() && options.task != "auto" && options.task != metadata_of(model, "task")) {
    fail("'{}' was compiled for {}, so --task cannot change it", options.model, metadata_of(model, "task"));
  }
  return model;
}

void load_built(const Source& source, const BuildOptions& options, Subject& subject, Progress& progress) {
  subject.model = load_model(source, options);
  if (subject.model.parts.size() != 1) fail("a model of {} parts is not supported yet", subject.model.parts.size());
  if (has_foreign_tokenizer(source)) {
    progress.warn(text("the tokenizer and config beside '{}' are another model's, and are left out", source.path));
    subject.folder.clear();
  } else if (is_file(source.folder / "config.json") || is_file(source.folder / "modules.json")) {
    subject.side_files = side_files(source.folder);
  }
  if (subject.graph().origin) subject.rewrite = {.nodes_before = node_count(subject.graph())};
  if (subject.has_rounded_layers()) {
    progress.warn(text("'{}' was built in a lower precision, which cannot be undone; start from the original model",
                       options.model));
  }
}

void load_onnx(const Source& source, const BuildOptions& options, Subject& subject, Progress& progress) {
  OnnxFile file = read_onnx(source.path);
  for (const fs::path& each : file.files) check_apart(each, options.output);
  subject.rewrite = {.nodes_before = total_of(file.operator_counts)};
  subject.model.parts.push_back({.graph = std::move(file.graph)});
  subject.notes = as_sentences(file.notes);
  if (has_usable_settings(source.folder, progress)) {
    subject.model.metadata = metadata_from_settings(source.folder);
    subject.side_files = side_files(source.folder);
  } else {
    subject.folder.clear();
  }
  // A task cannot change the graph, so it only says how to measure the outputs.
  if (!options.task.empty() && options.task != "auto") subject.model.metadata["task"] = options.task;

  std::vector<fs::path> taken = {kArtifactName, kReportFile, kPageFile, kProbesFile};
  for (const SideFile& side : subject.side_files) taken.push_back(side.name);
  if (options.shape.empty()) subject.given_names = names_for_copies(file.files, taken);
  subject.given_files = std::move(file.files);
}

// Zeroes the outputs of the graph as it was read, since the raised one holds only for usual calls.
Graph zero_padded_outputs_of_onnx(const Subject& subject) {
  const Graph& graph = subject.graph();
  const auto mask =
      std::ranges::find(graph.body.inputs, subject.mask, [&](ValueId input) { return graph[input].name; });
  Rewriter rewriter(graph);
  rewriter.apply(graph.body, [](Rewriter&, const Node&) { return false; });
  for (size_t position = 0; position < graph.output_names.size(); ++position) {
    ValueId result = rewriter.mapped(graph.body.outputs[position]);
    if (subject.outputs[position].per_token) result = rewriter.op("ZeroPadding", {result, rewriter.mapped(*mask)});
    rewriter.output(graph.output_names[position], result);
  }
  return rewriter.finish();
}

void skip_padding(Subject& subject, Progress& progress) {
  if (subject.graph().origin) look_for_patterns(subject);
  if (subject.graph().origin && std::ranges::none_of(subject.outputs, &OutputRole::per_token)) {
    progress.warn("--padding skip changes nothing: no output was found to have a row for each token of a padding mask");
    return;
  }
  subject.model = subject.with_padding_zeroed();
  subject.skips_padding = true;
  if (subject.given_files.empty()) return;
  subject.notes.emplace_back("With --padding skip, the baseline is the file rewritten to give zeros at padding.");
  subject.given_files.clear();
  subject.given_names.clear();
}

}  // namespace

Model Subject::with_padding_zeroed() const {
  return with_graph(graph().origin ? zero_padded_outputs_of_onnx(*this) : zero_padded_outputs(graph()));
}

bool Subject::has_rounded_layers() const {
  return std::ranges::any_of(graph().body.nodes, [](const Node& node) { return node.is("QuantizedLinear"); });
}

Model Subject::with_graph(Graph other) const {
  Model copy = model;
  copy.parts.front().graph = std::move(other);
  return copy;
}

Subject prepare_subject(Host& host, const BuildOptions& options, Progress& progress) {
  check_supported(options);
  Source source = locate_model(host, options.model, options.revision);
  check_apart(source.path, options.output);
  // A folder that Burnish wrote has the graph in its engine file, whichever candidate won.
  if (fs::is_directory(options.model) && source.kind == Source::Kind::kOnnx && is_file(source.folder / kArtifactName)) {
    source = {Source::Kind::kArtifact, source.folder / kArtifactName, source.folder};
  }
  Subject subject{.folder = source.folder};
  (source.kind == Source::Kind::kOnnx ? load_onnx : load_built)(source, options, subject, progress);

  const Graph& graph = subject.graph();
  const bool multi_label = metadata_of(subject.model, "problem_type") == "multi_label_classification";
  subject.outputs = output_roles(graph, metadata_of(subject.model, "task"), multi_label);
  set_budgets(subject.outputs, options.max_loss);
  if (const ValueId mask = find_padding_mask(graph); mask != ValueId::kNone) subject.mask = graph[mask].name;
  subject.skips_padding =
      std::ranges::any_of(graph.body.nodes, [](const Node& node) { return node.is("ZeroPadding"); });
  if (subject.skips_padding && !options.skip_padding) {
    progress.warn(text("'{}' was built with --padding skip, which cannot be undone", options.model));
  }
  if (options.skip_padding && !subject.skips_padding) skip_padding(subject, progress);
  if (!options.shape.empty()) {
    subject.model =
        subject.with_graph(with_context("--shape", [&] { return fix_dimensions(subject.graph(), options.shape); }));
  }
  check_names_to_keep(subject.graph(), options);
  if (subject.rewrite) subject.rewrite->missing_operators = blocking_operators(subject.graph());
  // The constants of an ONNX file may well be infinite, as a mask's fill is.
  if (subject.graph().origin) return subject;
  progress.minor_step("reading the weights");
  check_weights_finite(subject.graph(), [&](double done) { progress.advance(done); });
  return subject;
}

void look_for_patterns(Subject& subject) {
  if (!subject.rewrite || subject.rewrite->patterns) return;
  try {
    RaiseReport found;
    const Graph raised = raised_for_usual_calls(subject.graph(), &found);
    subject.rewrite->patterns = std::move(found);
    if (const ValueId mask = find_padding_mask(raised); mask != ValueId::kNone) subject.mask = raised[mask].name;
    const std::vector<std::string> per_token = per_token_outputs(raised);
    for (OutputRole& role : subject.outputs) role.per_token = std::ranges::count(per_token, role.name) > 0;
  } catch (const Error& error) {
    subject.notes.push_back(text("The search for patterns to fuse failed: {}.", error.what()));
  }
}

Samples samples_for(Host& host, const Subject& subject, const DataSource& data) {
  Samples samples(host, signature_of(subject.graph()), subject.folder, data, &subject.graph());
  if (!data.label_column.empty()) with_context("--label-column", [&] { right_answers(subject, samples); });
  return samples;
}

Report start_report(const std::string& command, const BuildOptions& options, const Subject& subject) {
  std::vector<std::string> inputs;
  for (const Port& input : signature_of(subject.graph()).inputs) {
    if (!input.optional) inputs.push_back(input.name);
  }
  return {.command = command,
          .model = options.model,
          .revision = options.revision,
          .task = metadata_of(subject.model, "task"),
          .architecture = metadata_of(subject.model, "architecture"),
          .part = subject.model.parts.front().name,
          .target = options.target,
          .precision = options.precision,
          .shape = options.shape,
          .skip_padding = subject.skips_padding,
          .output = options.output,
          .inputs = std::move(inputs),
          .mask = subject.mask,
          .outputs = subject.outputs,
          .rewrite = subject.rewrite,
          .environment = describe_environment(options.threads),
          .notes = subject.notes};
}

void stage_side_files(const Subject& subject, std::vector<fs::path> names, OutputFolder& output) {
  for (const SideFile& file : subject.side_files) names.push_back(file.name);
  output.claim(names);
  for (const SideFile& file : subject.side_files) {
    write_file(output.stage(file.name), file.source.empty() ? file.contents : read_file(file.source));
  }
}

}  // namespace burnish
