#include "workflow/inspect.h"

#include <algorithm>
#include <set>

#include "base/arithmetic.h"
#include "base/error.h"
#include "formats/onnx/reader.h"
#include "ir/ops/gather_quantized.h"
#include "ir/ops/ort_quantized.h"
#include "ir/ops/quantized_linear.h"
#include "ir/seq2seq_parts.h"
#include "measure/weights.h"
#include "passes/fix_dimensions.h"
#include "passes/share_weights.h"
#include "targets/table.h"
#include "workflow/reports/report.h"
#include "workflow/samples/input_hints.h"
#include "workflow/samples/samples.h"
#include "workflow/sessions/session.h"
#include "workflow/sources/obstacles.h"

namespace burnish {

namespace fs = std::filesystem;

namespace {

int64_t checkpoint_bytes(const fs::path& folder) {
  int64_t bytes = 0;
  int64_t pickled = 0;
  for (const auto& entry : fs::recursive_directory_iterator(folder, fs::directory_options::skip_permission_denied)) {
    if (!entry.is_regular_file()) continue;
    const fs::path name = entry.path().filename();
    if (name.extension() == ".safetensors") bytes += entry.file_size();
    if (name.extension() == ".bin" && name.native().contains("pytorch_model")) pickled += entry.file_size();
  }
  return bytes > 0 ? bytes : pickled;
}

/// A part as it was read, with what only its files tell.
struct Opened {
  Inspection facts;
  Graph graph;
  /// Only of ONNX.
  std::vector<fs::path> files;
};

Opened open_onnx(const Source& source, const std::string& part) {
  OnnxFile file = read_onnx(source.path);
  Inspection facts{.part = part, .format = "onnx", .operators = std::move(file.operator_counts)};
  facts.notes = as_sentences(file.notes);
  for (const fs::path& each : file.files) facts.size_bytes += fs::file_size(each);
  return {std::move(facts), std::move(file.graph), std::move(file.files)};
}

int64_t stored_bytes(const Source& source) {
  return source.kind == Source::Kind::kCheckpoint ? checkpoint_bytes(source.path) : fs::file_size(source.path);
}

std::vector<Opened> open_onnx_parts(const Source& source, const std::string& wanted) {
  std::vector<Opened> parts;
  if (!fs::is_directory(source.path)) {
    if (!wanted.empty() && wanted != Part().name) fail("'{}' has no part '{}'", source.path, wanted);
    parts.push_back(open_onnx(source, ""));
    return parts;
  }
  for (const std::string& name : wanted.empty() ? onnx_parts(source.path) : std::vector{wanted}) {
    parts.push_back(open_onnx(source_of_part(source, name), name));
  }
  return parts;
}

std::vector<Opened> open_parts(const Source& source, const InspectOptions& options) {
  if (source.kind == Source::Kind::kOnnx) return open_onnx_parts(source, options.part);
  const Model model = read_model(source, options.task);
  const std::span<const Part> wanted = options.part.empty() ? model.parts : std::span(&model.part(options.part), 1);
  std::vector<Opened> parts;
  parts.reserve(wanted.size());
  for (const Part& part : wanted) {
    Inspection facts{.part = model.parts.size() > 1 ? part.name : "",
                     .format = source.kind == Source::Kind::kCheckpoint ? "checkpoint" : "burnish"};
    // Parts may share a file, so each is given the size of its own weights.
    facts.size_bytes = model.parts.size() > 1 ? weight_bytes(part.graph) : stored_bytes(source);
    for_each_node(part.graph.body, [&](const Node& node) { ++facts.operators[node.op]; });
    parts.push_back({std::move(facts), part.graph});
  }
  return parts;
}

// How many parameters the operands of quantized operators stand for. Weights may be packed and padded, and their
// scales are not learned.
std::map<const Value*, int64_t> quantized_operands(const Graph& graph) {
  std::map<const Value*, int64_t> counts;
  const auto note = [&](const Node& node, size_t weight, int64_t count, std::initializer_list<size_t> unlearned) {
    counts[&graph[node.input(weight)]] = count;
    for (const size_t input : unlearned) {
      if (node.input(input) != ValueId::kNone) counts[&graph[node.input(input)]] = 0;
    }
  };
  for_each_node(graph.body, [&](const Node& node) {
    if (node.is("QuantizedLinear")) {
      const int64_t count = checked_multiply(graph.type(node.input(0)).fixed(-1), graph.type(node.input(1)).fixed(0));
      note(node, ops::kLinearWeight, count,
           {ops::kLinearScales, ops::kLinearZeroPoints, ops::kLinearCentre, ops::kLinearFactors});
    } else if (node.is("GatherQuantized")) {
      const int64_t count = checked_multiply(graph.type(node.input(0)).fixed(0), node.attributes.integer("width"));
      note(node, ops::kGatherTable, count, {ops::kGatherScales, ops::kGatherFactors});
    } else if (node.is(ops::kMatMulNBits)) {
      note(node, 1, checked_multiply(node.attributes.integer("K"), node.attributes.integer("N")), {2, 3, 4});
    } else if (node.is(ops::kGatherBlockQuantized) && graph.constant(node.input(0))) {
      const Constant& table = *graph.constant(node.input(0));
      const bool in_bytes = table.dtype() == DType::kUint8;
      note(node, 0, table.shape().count() * (in_bytes ? 8 / std::max<int64_t>(node.attributes.integer("bits"), 1) : 1),
           {2, 3});
    }
  });
  return counts;
}

// Shapes, indices, masks and lone numbers are not learned.
int64_t parameter_count(const Graph& graph, const std::set<ConstantPtr>& already_counted = {}) {
  const std::map<const Value*, int64_t> quantized = quantized_operands(graph);
  int64_t count = 0;
  for (const Value& value : graph.values) {
    const ConstantPtr& weight = value.constant ? value.constant : value.preset;
    if (!weight || weight->shape().rank() == 0 || !is_real(weight->dtype()) || already_counted.contains(weight))
      continue;
    if (weight->dtype() != DType::kInt64 && weight->dtype() != DType::kBool)
      count = checked_add(count, quantized.contains(&value) ? quantized.at(&value) : weight->shape().count());
  }
  return count;
}

// Among several parts, a bare name is for those that have such a dimension. Any other is left to be refused.
DimSizes sizes_for(const Opened& part, std::span<const Opened> all, const DimSizes& given) {
  const auto has = [](const Opened& one, const std::string& name) {
    return dim_names(signature_for_samples(signature_of(one.graph), &one.graph)).contains(name);
  };
  const auto is_prefixed = [](const Opened& one, const std::string& name) {
    return !one.facts.part.empty() && name.starts_with(one.facts.part + '.');
  };
  DimSizes sizes;
  for (const auto& [name, size] : given) {
    const auto claims = [&, &name = name](const Opened& one) { return is_prefixed(one, name) || has(one, name); };
    if (is_prefixed(part, name)) {
      sizes[name.substr(part.facts.part.size() + 1)] = size;
    } else if (claims(part) || std::ranges::none_of(all, claims)) {
      sizes.emplace(name, size);
    }
  }
  return sizes;
}

void check_nodes(Inspection& inspection, const Graph& graph, const Target& target) {
  inspection.check = check_against(graph, target);
  for (const std::string& doubt : grouped(inspection.check->doubts))
    inspection.notes.push_back("Not known for " + doubt);
  if (const std::string doubt = opset_doubt(graph, target); !doubt.empty())
    inspection.notes.push_back(as_sentences({doubt}).front());
}

Inspection examine(const Opened& part, std::span<const Opened> all, const InspectOptions& options,
                   const std::optional<Target>& target) {
  Inspection inspection = part.facts;
  Graph graph = part.graph;
  const DimSizes shape = sizes_for(part, all, options.shape);
  if (!shape.empty()) graph = with_context("--shape", [&] { return fix_dimensions(graph, shape); });
  inspection.signature = signature_of(graph);
  inspection.origin = graph.origin;
  inspection.missing_operators = blocking_operators(graph);
  inspection.parameters = parameter_count(graph);
  inspection.weight_bytes = weight_bytes(graph);
  if (target && inspection.format == "onnx") check_nodes(inspection, graph, *target);

  const Signature named = signature_for_samples(inspection.signature, &graph);
  const DimSizes workload = sizes_for(part, all, options.workload);
  inspection.sizes = with_context("--workload", [&] { return sizes_of_one_sample(named, workload); });
  inspection.flops = count_flops(at_sizes(std::move(graph), named, inspection.sizes));
  return inspection;
}

Inspection sum_of(std::vector<Inspection> parts) {
  Inspection whole{.format = parts.front().format};
  std::set<std::string> missing;
  for (const Inspection& part : parts) {
    for (const auto& [op, count] : part.operators) whole.operators[op] += count;
    missing.insert(part.missing_operators.begin(), part.missing_operators.end());
    whole.parameters = checked_add(whole.parameters, part.parameters);
    whole.weight_bytes = checked_add(whole.weight_bytes, part.weight_bytes);
    whole.size_bytes = checked_add(whole.size_bytes, part.size_bytes);
    whole.flops.count += part.flops.count;
    for (const std::string& gap : part.flops.gaps) whole.flops.gaps.push_back(text("{}: {}", part.part, gap));
    for (const auto& [name, size] : part.sizes) whole.sizes[text("{}.{}", part.part, name)] = size;
    if (!part.check) continue;
    if (!whole.check) whole.check = TargetCheck{part.check->target};
    whole.check->settings.provider_options.merge(std::map(part.check->settings.provider_options));
    whole.check->settings.session_options.merge(std::map(part.check->settings.session_options));
  }
  whole.missing_operators.assign(missing.begin(), missing.end());
  whole.parts = std::move(parts);
  return whole;
}

// Sums count a weight that parts share, or a file of weights, once for each of them.
void count_once(Inspection& whole, std::vector<Opened> parts) {
  std::vector<Graph*> graphs;
  std::set<fs::path> files;
  for (Opened& part : parts) {
    graphs.push_back(&part.graph);
    files.insert(part.files.begin(), part.files.end());
  }
  if (!files.empty()) share_equal_weights(graphs);
  whole.parameters = whole.weight_bytes = whole.size_bytes = 0;
  for (const fs::path& file : files) whole.size_bytes += fs::file_size(file);
  std::set<ConstantPtr> counted;
  for (Graph* graph : graphs) {
    whole.parameters = checked_add(whole.parameters, parameter_count(*graph, counted));
    for (const Value& value : graph->values) {
      if (value.constant && counted.insert(value.constant).second) whole.weight_bytes += value.constant->size_bytes();
    }
  }
}

void add_notes_on(const Target& target, Inspection& inspection) {
  if (!inspection.check) {
    inspection.check = TargetCheck{target, target.settings("fp32")};
    inspection.notes.push_back(
        text("No node was checked, as this is not an ONNX model. `burnish optimize --target {}` "
             "makes one of what that target allows.",
             target.name));
  }
  if (target.table->last_release) {
    inspection.notes.push_back(
        text("ONNX Runtime has {} only up to release 1.{}.", target.provider, *target.table->last_release));
  }
}

}  // namespace

bool Inspection::ok() const {
  return (!check || check->violations.empty()) && std::ranges::all_of(parts, &Inspection::ok);
}

Inspection inspect(Host& host, const InspectOptions& options) {
  if (options.target.empty() && !options.arch.empty()) fail("--arch names a GPU of a target, so it needs --target");
  std::optional<Target> target;
  SessionOptions wanted{.revision = options.revision};
  if (!options.target.empty()) {
    target = find_target(options.target, options.arch);
    wanted.providers = {{std::string(target->provider)}};
  }
  const Source source = locate_for(host, options.model, wanted);
  const std::vector<Opened> opened = open_parts(source, options);
  std::vector<Inspection> parts;
  parts.reserve(opened.size());
  for (const Opened& part : opened) {
    const auto work = [&] { return examine(part, opened, options, target); };
    parts.push_back(opened.size() > 1 ? with_context(part.facts.part, work) : work());
  }
  Inspection inspection = parts.size() > 1 ? sum_of(std::move(parts)) : std::move(parts.front());
  inspection.model = options.model;
  if (opened.size() > 1 && opened.front().facts.part == kEncoderPart) count_once(inspection, opened);
  if (!inspection.parts.empty() && source.kind != Source::Kind::kOnnx) inspection.size_bytes = stored_bytes(source);
  if (target) add_notes_on(*target, inspection);
  return inspection;
}

}  // namespace burnish
