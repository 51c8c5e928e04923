#include "workflow/job/subject.h"

#include <algorithm>

#include "base/error.h"
#include "ir/rewriter.h"
#include "passes/drop_embeddings.h"
#include "passes/fix_dimensions.h"
#include "passes/outputs.h"
#include "workflow/calls/decoder_calls.h"
#include "workflow/job/forms.h"
#include "workflow/job/kept_by_user.h"
#include "workflow/job/labels.h"
#include "workflow/sources/obstacles.h"

namespace burnish {

namespace {

std::string metadata_of(const Model& model, const std::string& key) {
  const auto found = model.metadata.find(key);
  return found == model.metadata.end() ? "" : found->second;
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

void keep_only_encoders(Subject& subject) {
  with_context("--encoders-only", [&] {
    if (subject.graph().origin) fail("it needs a checkpoint, and '{}' comes from an ONNX file", subject.options.model);
    if (subject.is_language_model() || !subject.place.empty())
      fail("'{}' is not an encoder alone", subject.options.model);
    subject.model = subject.with_graph(drop_embeddings(subject.graph(), kTokenMask));
  });
}

void skip_padding(Subject& subject, Progress& progress) {
  if (subject.is_language_model()) return progress.warn("--padding skip changes nothing in a language model");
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

bool Subject::is_language_model() const { return burnish::is_language_model(signature_of(graph())); }

Model Subject::with_graph(Graph other) const {
  Model copy = model;
  copy.parts.front().graph = std::move(other);
  return copy;
}

void apply_options(Subject& subject, Progress& progress) {
  const BuildOptions& options = subject.options;
  if (options.encoders_only) keep_only_encoders(subject);
  const Graph& graph = subject.graph();
  const bool multi_label = metadata_of(subject.model, "problem_type") == "multi_label_classification";
  subject.outputs = output_roles(graph, metadata_of(subject.model, "task"), multi_label);
  set_budgets(subject.outputs, options.max_loss);
  subject.mask = padding_mask_of(graph);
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
}

void look_for_patterns(Subject& subject) {
  if (!subject.rewrite || subject.rewrite->patterns) return;
  try {
    RaiseReport found;
    const Graph raised = raised_for_usual_calls(subject.graph(), &found);
    subject.rewrite->patterns = std::move(found);
    if (subject.is_language_model()) return;
    if (const ValueId mask = find_padding_mask(raised); mask != ValueId::kNone) subject.mask = raised[mask].name;
    const std::vector<std::string> per_token = per_token_outputs(raised);
    for (OutputRole& role : subject.outputs) role.per_token = std::ranges::count(per_token, role.name) > 0;
  } catch (const Error& error) {
    subject.notes.push_back(text("The search for patterns to fuse failed: {}.", error.what()));
  }
}

Samples samples_for(Host& host, const Subject& subject, const DataSource& data) {
  if (subject.calls) return {signature_of(subject.graph()), *subject.calls};
  Samples samples(host, signature_of(subject.graph()), subject.folder, data, &subject.graph());
  if (!data.label_column.empty()) with_context("--label-column", [&] { right_answers(subject, samples); });
  return samples;
}

Report start_report(const std::string& command, const Subject& subject) {
  const BuildOptions& options = subject.options;
  std::vector<std::string> inputs;
  for (const Port& input : signature_of(subject.graph()).inputs) {
    if (!input.optional) inputs.push_back(input.name);
  }
  return {.command = command,
          .model = options.model,
          .revision = options.revision,
          .task = metadata_of(subject.model, "task"),
          .architecture = metadata_of(subject.model, "architecture"),
          .part = subject.name(),
          .target = std::string(subject.device.target.name),
          .arch = subject.device.target.arch,
          .provider = std::string(subject.device.target.provider),
          .absence = subject.device.absence,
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

}  // namespace burnish
