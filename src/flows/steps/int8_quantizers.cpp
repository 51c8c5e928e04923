// Weights and activations in integers, with ranges that are calibrated or found on each call.

#include <algorithm>

#include "flows/steps/kind.h"
#include "flows/steps/lowering.h"
#include "measure/int8_statistics.h"
#include "measure/text_file.h"

namespace burnish::flows {
namespace {

using enum Option::Type;

constexpr std::string_view kStaticOptions = "calibrate_method quant_format activation_type activation_symmetric";
constexpr std::pair<Layer::Kind, std::string_view> kOperatorsOfLayers[] = {
    {Layer::Kind::kLinear, "MatMul Gemm Attention"},
    {Layer::Kind::kConvolution, "Conv"},
    {Layer::Kind::kTable, "Gather"}};

bool names_kind(const Field& operators, Layer::Kind kind) {
  const std::vector<std::string> own =
      words_of(std::ranges::find(kOperatorsOfLayers, kind, [](const auto& row) { return row.first; })->second);
  return std::ranges::any_of(operators.strings(),
                             [&](const std::string& op) { return std::ranges::count(own, op) > 0; });
}

void settle(Field& options, const Accelerator& /*accelerator*/, std::vector<std::string>& warnings) {
  options.erase("quant_preprocess");  // The graph is always simplified first.
  for (const auto& [name, value] : options["extra_options"].members()) {
    if (name == "ActivationSymmetric") {
      options.set("activation_symmetric", value.flag());
    } else if (name != "WeightSymmetric" || !value.flag()) {
      warnings.push_back(value.remark("it is not honoured"));
    }
  }
  options.erase("extra_options");
  for (const Field& op : options["op_types_to_quantize"].items()) {
    if (std::ranges::none_of(kOperatorsOfLayers, [&](const auto& row) { return names_kind(op, row.first); })) {
      warnings.push_back(op.remark("{} stays in floats, unless it lies between convolutions", op.string()));
    }
  }
  if (options["quant_mode"].string("static") == "dynamic") {
    for (const std::string& name : words_of(kStaticOptions)) options.erase(name);
  } else if (options["activation_type"].string("").ends_with("16") &&
             options["quant_format"].string("") == "QOperator") {
    warnings.push_back(options["quant_format"].remark("corrected to QDQ, as no QLinear operator takes 16 bits"));
    options.set("quant_format", "QDQ");
  } else if (options["activation_type"].string("") == "int8" && options["precision"].string("") == "uint8") {
    warnings.push_back(options["activation_type"].remark(
        "corrected to uint8, as ONNX Runtime has no kernels for int8 activations with uint8 weights"));
    options.set("activation_type", "uint8");
  }
}

// The layers, with only the nodes that the options leave them.
std::vector<Layer> layers_wanted(Lowering& lowering, const Field& options, Int8Form form) {
  const std::set<const Node*> wanted = lowering.nodes_wanted(options["nodes_to_exclude"], options["nodes_to_quantize"]);
  std::vector<Layer> layers = lowering.layers();
  for (Layer& layer : layers) std::erase_if(layer.nodes, [&](const Node* node) { return !wanted.contains(node); });
  std::erase_if(layers, [&](const Layer& layer) {
    const Field only = options["op_types_to_quantize"];
    return layer.nodes.empty() || names_kind(options["op_types_to_exclude"], layer.kind) ||
           (!only.items().empty() && !names_kind(only, layer.kind)) ||
           (form == Int8Form::kDynamic && layer.kind == Layer::Kind::kConvolution);
  });
  return layers;
}

Int8Statistics measure(StepWork& work, const Workpiece& piece, std::span<const Layer* const> layers, Int8Form form) {
  if (form == Int8Form::kDynamic && (!piece.realistic || !piece.runs_on_engine)) return {};
  if (!piece.runs_on_engine)
    fail("calibration needs the engine, which cannot run this model; dynamic quantization needs none");
  if (!piece.realistic)
    work.warn(
        "it was calibrated on made-up inputs, and cuts off what passes their range; give real ones with a data_config");
  work.place.progress.minor_step("calibrating");
  return measure_for_int8(
      piece.graph, layers, form, piece.calibration,
      calibration_named(lower_case(work.options["calibrate_method"].string("MinMax"))),
      {.threads = piece.options.threads, .on_progress = [&](double done) { work.place.progress.advance(done); }});
}

void quantize(StepWork& work, Draft& draft) {
  const Field& options = work.options;
  const Int8Form form = options["quant_mode"].string("static") == "dynamic" ? Int8Form::kDynamic
                        : options["quant_format"].string("QDQ") == "QDQ"    ? Int8Form::kQdq
                                                                            : Int8Form::kQOperator;
  const IntegerTypes types{*dtype_from_name(options["activation_type"].string("uint8")),
                           options["activation_symmetric"].flag(false),
                           *dtype_from_name(options["precision"].string("int8")),
                           {options["per_channel"].flag(true), options["reduce_range"].flag(false)}};
  draft.is_lossy = true;
  for (Piece& piece : draft.pieces) {
    Lowering lowering(work, draft, piece);
    const std::vector<Layer> layers = layers_wanted(lowering, options, form);
    std::vector<const Layer*> chosen(layers.size());
    std::ranges::transform(layers, chosen.begin(), [](const Layer& layer) { return &layer; });
    if (form == Int8Form::kDynamic &&
        std::ranges::count(lowering.layers(), Layer::Kind::kConvolution, &Layer::kind) > 0) {
      work.warn("convolutions stay in floats, as ConvInteger is slower; static quantization takes them");
    }
    if (chosen.empty()) {
      work.warn("{} has no float32 weights to quantize", draft.pieces.size() == 1 ? "the model" : piece.name);
      continue;
    }
    Int8Store store(lowering.graph(), types);
    piece.graph = lowering.finished(
        to_onnx_int8(lowering.graph(), chosen, form, measure(work, lowering.workpiece(), chosen, form), store));
  }
}

std::vector<Option> options_with(const Option& mode, bool has_static) {
  constexpr std::string_view kOneRange = "ranges come from calibration alone";
  constexpr std::string_view kOnlyLayers = "only products, convolutions and embeddings are quantized";
  std::vector<Option> options = {
      mode,
      {"precision", kText, "int8 uint8", R"(["int8","uint8"])", "weight_type"},
      {"per_channel", kFlag, "", "[true,false]"},
      {"reduce_range", kFlag, "", "[false,true]"},
      {"quant_preprocess", kFlag},
      {"op_types_to_quantize", kTexts},
      {"op_types_to_exclude", kTexts},
      {"nodes_to_quantize", kTexts},
      {"nodes_to_exclude", kTexts},
      {.name = "activation_symmetric", .type = kFlag, .old_name = "ActivationSymmetric"},
      {"extra_options"},
      not_honoured("weight_symmetric", "true", "weights are always symmetric"),
      not_honoured("WeightSymmetric", "true", "weights are always symmetric"),
      not_honoured("EnableSubgraph", "false", "subgraphs stay in floats"),
      not_honoured("ForceQuantizeNoInputCheck", "false", kOnlyLayers),
      not_honoured("MatMulConstBOnly", "true", kOnlyLayers),
      not_honoured("extra.Sigmoid.nnapi", "false", kOnlyLayers),
      not_honoured("append_first_op_types_to_quantize_list", "false", kOnlyLayers),
      not_honoured("optimize_model", "false", "ONNX Runtime optimizes as it loads"),
  };
  if (has_static) {
    options.insert(options.end(),
                   {{"calibrate_method", kText, "MinMax Entropy Percentile", R"(["MinMax","Percentile","Entropy"])"},
                    {"quant_format", kText, "QDQ QOperator", R"(["QDQ","QOperator"])"},
                    {"activation_type", kText, "int8 uint8 int16 uint16"},
                    not_honoured("calibration_providers", R"(["CPUExecutionProvider"])",
                                 "Burnish's engine calibrates, on the CPU"),
                    not_honoured("min_real_range", "null", kOneRange),
                    not_honoured("tensor_quant_overrides", "{}", kOneRange),
                    not_honoured("prepare_qdq_config", "true", kOnlyLayers),
                    not_honoured("prepare_qnn_config", "false", kOnlyLayers),
                    not_honoured("qnn_extra_options", "{}", kOnlyLayers)});
  }
  return with_file_options(std::move(options));
}

}  // namespace

std::vector<StepKind> int8_quantizers() {
  const auto settle_dynamic = [](Field& options, const Accelerator& accelerator, std::vector<std::string>& warnings) {
    settle(options.set("quant_mode", "dynamic"), accelerator, warnings);
  };
  return {
      {.name = "OnnxDynamicQuantization",
       .options = options_with({"quant_mode", kText, "dynamic"}, false),
       .settle = settle_dynamic,
       .apply = quantize},
      {.name = "OnnxStaticQuantization",
       .takes_data = true,
       .options = options_with({"quant_mode", kText, "static"}, true),
       .settle = settle,
       .apply = quantize},
      {.name = "OnnxQuantization",
       .takes_data = true,
       .options = options_with({"quant_mode", kText, "static dynamic", R"(["static","dynamic"])"}, true),
       .settle = settle,
       .apply = quantize},
  };
}

}  // namespace burnish::flows
