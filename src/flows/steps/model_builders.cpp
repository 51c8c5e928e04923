// A language model for onnxruntime-genai.

#include <algorithm>

#include "base/folder.h"
#include "flows/steps/blocks.h"
#include "ir/dead_code.h"
#include "ir/ops/ort_quantized.h"
#include "passes/edit/decoders.h"
#include "passes/edit/quantized.h"
#include "workflow/export/client_settings.h"

namespace burnish::flows {
namespace {

using enum Option::Type;

const std::vector<Option> kOptions = {
    {.name = "precision", .type = kText, .values = "fp32 fp16 bf16 int4 int8", .required = true},
    {"metadata_only", kFlag},
    {"search"},
    {"int4_block_size", kInteger, "16 32 64 128 256", "[32,64,128]"},
    {"int4_is_symmetric", kFlag, "", "[true,false]"},
    {"int4_algo_config", kText, "default rtn k_quant_mixed k_quant_last"},
    {"int4_accuracy_level", kInteger, "0 1 2 3 4"},
    {"int4_op_types_to_quantize", kTexts},
    {"int4_nodes_to_exclude", kTexts},
    {"use_qdq", kFlag},
    {"include_hidden_states", kFlag},
    {"exclude_lm_head", kFlag},
    {"extra_options"},
    not_honoured("exclude_embeds", "false", "the model takes input_ids"),
    not_honoured("enable_cuda_graph", "false", "the cache grows with each step"),
    not_honoured("use_8bits_moe", "false", "Burnish builds no mixture of experts"),
    not_honoured("use_webgpu_fp32", "true", "an integer model computes in float32 everywhere"),
    not_honoured("use_cuda_bf16", "false", "an integer model computes in float32 everywhere"),
};

bool is_integer(const Field& options) { return options["precision"].string().starts_with("int"); }

void settle(Field& options, const Accelerator& accelerator, std::vector<std::string>& warnings) {
  for (const auto& [name, value] : options["extra_options"].members()) {
    const auto known = std::ranges::find(kOptions, name, &Option::name);
    if (known == kOptions.end() || !known->excuse.empty()) {
      warnings.push_back(value.remark("it is not honoured"));
    } else {
      options.set(name, value);
    }
  }
  options.erase("extra_options");
  for (const Option& option : kOptions) {
    if (!is_integer(options) && option.name.starts_with("int4_")) options.erase(option.name);
  }
  if (options["int4_algo_config"].string("") == "k_quant_mixed") {
    warnings.push_back(options["int4_algo_config"].remark(
        "only the output layer gets 8 bits; SelectiveMixedPrecision finds others that need them"));
  }
  if (is_integer(options) && accelerator.device != "cpu")
    warnings.push_back(options["precision"].remark("the activations and the cache stay in float32"));
}

void expose_hidden_states(const Field& options, Piece& piece) {
  const bool drops_head = options["exclude_lm_head"].flag(false);
  if (!drops_head && !options["include_hidden_states"].flag(false)) return;
  Graph& graph = piece.graph;
  const Node* head = output_product(graph);
  if (head == nullptr) return;
  const ValueId hidden = head->inputs[0];
  const size_t logits = output_position(graph, "logits");
  if (drops_head) piece.outputs["logits"] = "";
  graph.body.outputs.insert(graph.body.outputs.begin() + static_cast<int64_t>(logits) + 1, hidden);
  graph.output_names.insert(graph.output_names.begin() + static_cast<int64_t>(logits) + 1, "hidden_states");
  if (!drops_head) return;
  graph.body.outputs.erase(graph.body.outputs.begin() + static_cast<int64_t>(logits));
  graph.output_names.erase(graph.output_names.begin() + static_cast<int64_t>(logits));
  remove_dead_code(graph);
}

Graph in_integers(StepWork& work, const Draft& draft, Lowering& lowering) {
  const Field& options = work.options;
  const bool k_quant = options["int4_algo_config"].string("").starts_with("k_quant");
  const BlockFormat usual{options["precision"].string() == "int4" ? 4 : 8, options["int4_block_size"].integer(32),
                          options["int4_is_symmetric"].flag(!k_quant)};
  const bool takes_tables = options["int4_op_types_to_quantize"].dump().contains("Gather");
  const std::set<const Node*> wanted = lowering.nodes_wanted(options["int4_nodes_to_exclude"], {});
  const auto choose = [&](const Weights& weights) -> std::optional<BlockFormat> {
    if (!wanted.contains(&weights.node) || (weights.is_table && !takes_tables)) return std::nullopt;
    BlockFormat format = usual.changed_by(draft.attributes[attribute::kWeightFormats][weights.module]);
    if (k_quant && weights.module == kHeadModule) format.bits = 8;
    return format;
  };
  Graph graph =
      with_accuracy_level(lowering.finished(round_in_blocks(work, lowering, choose, false)),
                          options["int4_accuracy_level"].integer(work.target().is_cpu() ? ops::kByteAccuracy : 0));
  return options["use_qdq"].flag(false) ? nbits_to_qdq(graph, {.packs = true, .is_signed = true}).value_or(graph)
                                        : graph;
}

void add_genai_config(StepWork& work, Draft& draft) {
  Project project{.parts = {subject_of(draft, draft.pieces.front())}};
  Subject& subject = project.parts.front();
  subject.device.target = work.target();
  if (draft.pieces.size() > 1 || !suits_genai(project) || !is_file(draft.folder / "config.json")) {
    return work.warn(
        "no {} is written, as that is for one decoder with logits and a cache; the files are in Optimum's layout",
        kGenaiConfigFile);
  }
  Field config = Field::parse(genai_config(subject, draft.folder));
  Field search = config["search"];
  for (const auto& [name, value] : work.options["search"].members()) {
    if (name == "past_present_share_buffer" && value.flag()) {
      work.warn("search.{} is not honoured, as the cache grows with each step", name);
    } else {
      search.set(name, value);
    }
  }
  if (work.options["include_hidden_states"].flag(false)) {
    const Field decoder = config["model"]["decoder"];
    config.set("model",
               config["model"].with(
                   "decoder", decoder.with("outputs", decoder["outputs"].with("hidden_states", "hidden_states"))));
  }
  draft.add_side_file(kGenaiConfigFile, config.with("search", search).pretty() + '\n');
}

void build(StepWork& work, Draft& draft) {
  const Field& options = work.options;
  const std::string precision = options["precision"].string();
  for (Piece& piece : draft.pieces) {
    if (options["metadata_only"].flag(false) && piece.graph.origin) continue;
    expose_hidden_states(options, piece);
    Lowering lowering(work, draft, piece);
    lowering.target() = work.target();
    lowering.options().keep_io_types = false;
    draft.is_lossy = precision != "fp32";
    piece.graph = is_integer(options)   ? in_integers(work, draft, lowering)
                  : precision == "fp32" ? lowering.finished(lowering.graph())
                                        : lowering.in_half(precision == "fp16" ? DType::kFloat16 : DType::kBFloat16);
  }
  add_genai_config(work, draft);
}

}  // namespace

std::vector<StepKind> model_builders() {
  return {{.name = "ModelBuilder",
           .old_names = "GenAIModelExporter",
           .needs_onnx = false,
           .options = with_file_options(kOptions),
           .vet = [](const Field& options) { options["search"].members(), options["extra_options"].members(); },
           .settle = settle,
           .apply = build}};
}

}  // namespace burnish::flows
