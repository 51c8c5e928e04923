#include "flows/steps/optimizations.h"

#include "flows/steps/kind.h"

namespace burnish::flows {
namespace {

using enum Option::Type;

Field all_options(const BuildOptions& options) {
  // The first few are the input model's and the workflow's own.
  const auto& [model, output, revision, task, adapter, target, arch, precision, onnx_form, calibration, keep_io_types,
               keep_operators, keep_nodes, data, max_loss, shape, workload, threads, timeout_seconds, max_memory, check,
               skip_padding, encoders_only] = options;
  Field limits = Field::object();
  for (const LossLimit& limit : max_loss) limits.set(limit.output, limit.loss);
  return Field::object({{"target", target},
                        {"arch", arch},
                        {"precision", precision},
                        {"onnx_form", onnx_form},
                        {"calibration", calibration},
                        {"keep_io_types", keep_io_types},
                        {"keep_op", Field::list_of(keep_operators)},
                        {"keep_node", Field::list_of(keep_nodes)},
                        {"data", data.path},
                        {"column", Field::list_of(data.columns)},
                        {"label_column", data.label_column},
                        {"max_loss", limits},
                        {"shape", Field::object_of(shape)},
                        {"workload", Field::object_of(workload)},
                        {"threads", threads},
                        {"timeout", timeout_seconds},
                        {"max_memory", static_cast<double>(max_memory) / 1e9},
                        {"no_check", !check},
                        {"padding", skip_padding ? "skip" : "exact"}});
}

DimSizes sizes_in(const Field& sizes) {
  DimSizes result;
  for (const auto& [name, size] : sizes.members()) result[name] = size.integer_in(1, 1 << 20);
  return result;
}

BuildOptions build_options(const Field& own, const Limits& limits) {
  BuildOptions options{
      .target = own["target"].string(""),
      .arch = own["arch"].string(""),
      .precision = own["precision"].string("auto"),
      .onnx_form = own["onnx_form"].string(""),
      .calibration = own["calibration"].string(""),
      .keep_io_types = own["keep_io_types"].flag(true),
      .keep_operators = own["keep_op"].strings(),
      .keep_nodes = own["keep_node"].strings(),
      .data = std::filesystem::path(own["data"].string("")),
      .shape = sizes_in(own["shape"]),
      .workload = sizes_in(own["workload"]),
      .threads = static_cast<int>(own["threads"].integer_in(1, 1024, limits.threads)),
      .timeout_seconds = own["timeout"].number(limits.timeout_seconds),
      .max_memory = static_cast<int64_t>(1e9 * own["max_memory"].number(static_cast<double>(limits.max_memory) / 1e9)),
      .check = !own["no_check"].flag(false),
      .skip_padding = own["padding"].string("") == "skip"};
  options.data.columns = own["column"].strings();
  options.data.label_column = own["label_column"].string("");
  const Field max_loss = own["max_loss"];
  if (max_loss.present() && !max_loss.is_object()) options.max_loss.push_back({"", max_loss.number()});
  for (const auto& [output, loss] : max_loss.is_object() ? max_loss.members() : Field::Members())
    options.max_loss.push_back({output, loss.number()});
  return options;
}

}  // namespace

Field optimization_options(const BuildOptions& options) {
  const Field usual = all_options({});
  Field changed = Field::object();
  for (const auto& [name, value] : all_options(options).members()) {
    if (value != usual[name]) changed.set(name, value);
  }
  return changed;
}

std::optional<BuildOptions> as_optimization(const Workflow& workflow, const Limits& limits) {
  const std::vector<std::vector<Step>>& places = workflow.flows.front().places;
  if (places.empty() || places[0][0].type != kOptimization) return std::nullopt;
  BuildOptions options = build_options(places[0][0].options, limits);
  options.model = workflow.model.path;
  options.revision = workflow.model.revision;
  options.task = workflow.model.task;
  options.adapter = workflow.model.adapter;
  options.output = workflow.output.folder;
  const std::string& provider = workflow.accelerators.front().provider;
  if (options.target.empty()) options.target = provider == Accelerator().provider ? BuildOptions().target : provider;
  return options;
}

std::vector<StepKind> optimizations() {
  return {{.name = kOptimization,
           .needs_onnx = false,
           .gives = StepKind::Gives::kLastFormat,
           .options = {{"target", kText},
                       {"arch", kText},
                       {"precision", kText, "auto fp32 fp16 bf16 int8 int4"},
                       {"onnx_form", kText, "blocks qdq qoperator dynamic"},
                       {"calibration", kText, "minmax percentile entropy"},
                       {"keep_io_types", kFlag},
                       {"keep_op", kTexts},
                       {"keep_node", kTexts},
                       {"data", kPath},
                       {"column", kTexts},
                       {"label_column", kText},
                       {"max_loss"},
                       {"shape"},
                       {"workload"},
                       {"threads", kInteger},
                       {"timeout", kNumber},
                       {"max_memory", kNumber},
                       {"no_check", kFlag},
                       {"padding", kText, "exact skip"}},
           .vet = [](const Field& options) { build_options(options, {}); }}};
}

}  // namespace burnish::flows
