#include "workflow/inspect.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "formats/onnx/reader.h"
#include "ir/ops/ort_quantized.h"
#include "ir/ops/quantized_linear.h"
#include "measure/weights.h"
#include "passes/fix_dimensions.h"
#include "workflow/input_hints.h"
#include "workflow/obstacles.h"
#include "workflow/report.h"
#include "workflow/samples.h"
#include "workflow/source.h"

namespace burnish {

namespace fs = std::filesystem;

namespace {

int64_t checkpoint_bytes(const fs::path& folder) {
  int64_t bytes = 0;
  for (const auto& entry : fs::recursive_directory_iterator(folder, fs::directory_options::skip_permission_denied)) {
    if (entry.path().extension() == ".safetensors" && entry.is_regular_file()) bytes += entry.file_size();
  }
  return bytes;
}

Graph read_into(Inspection& inspection, const Source& source, const std::string& task) {
  if (source.kind == Source::Kind::kOnnx) {
    OnnxFile file = read_onnx(source.path);
    inspection.format = "onnx";
    inspection.operators = std::move(file.operator_counts);
    inspection.notes = as_sentences(file.notes);
    for (const fs::path& each : file.files) inspection.size_bytes += fs::file_size(each);
    return std::move(file.graph);
  }
  const bool is_checkpoint = source.kind == Source::Kind::kCheckpoint;
  Graph graph = read_model(source, task).parts.front().graph;
  inspection.format = is_checkpoint ? "checkpoint" : "burnish";
  inspection.size_bytes = is_checkpoint ? checkpoint_bytes(source.path) : fs::file_size(source.path);
  for_each_node(graph.body, [&](const Node& node) { ++inspection.operators[node.op]; });
  return graph;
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
int64_t parameter_count(const Graph& graph) {
  const std::map<const Value*, int64_t> quantized = quantized_operands(graph);
  int64_t count = 0;
  for (const Value& value : graph.values) {
    const ConstantPtr& weight = value.constant ? value.constant : value.preset;
    if (!weight || weight->shape().rank() == 0 || !is_real(weight->dtype())) continue;
    if (weight->dtype() != DType::kInt64 && weight->dtype() != DType::kBool)
      count = checked_add(count, quantized.contains(&value) ? quantized.at(&value) : weight->shape().count());
  }
  return count;
}

}  // namespace

Inspection inspect(Host& host, const InspectOptions& options) {
  Inspection inspection{.model = options.model};
  Graph graph = read_into(inspection, locate_model(host, options.model, options.revision), options.task);
  if (!options.shape.empty()) graph = with_context("--shape", [&] { return fix_dimensions(graph, options.shape); });
  inspection.signature = signature_of(graph);
  inspection.origin = graph.origin;
  inspection.missing_operators = blocking_operators(graph);
  inspection.parameters = parameter_count(graph);
  inspection.weight_bytes = weight_bytes(graph);

  const Signature named = signature_for_samples(inspection.signature, &graph);
  inspection.sizes = with_context("--workload", [&] { return sizes_of_one_sample(named, options.workload); });
  inspection.flops = count_flops(at_sizes(std::move(graph), named, inspection.sizes));
  return inspection;
}

}  // namespace burnish
