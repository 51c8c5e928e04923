// GraphSurgeries: each surgeon's name and arguments, for the edits of passes/edit.

#include <algorithm>

#include "flows/steps/kind.h"
#include "flows/steps/node_names.h"
#include "ir/rewriter.h"
#include "passes/edit/decoders.h"
#include "passes/edit/quantized.h"
#include "passes/edit/respell.h"
#include "passes/share_weights.h"
#include "targets/refused.h"

namespace burnish::flows {
namespace {

/// Absent where there was nothing to change.
using Result = std::optional<Graph>;

struct Patient {
  Piece& piece;
  const Field& arguments;
  std::vector<std::string>& warnings;

  const Graph& graph() const { return piece.graph; }
};

struct Surgeon {
  std::string_view name;
  Result (*operate)(const Patient&);
  /// With a space between them.
  std::string_view needs;
  std::string_view may_have;
  bool is_lossy = false;
};

template <Result (*Edit)(const Graph&)>
Result plainly(const Patient& patient) {
  return Edit(patient.graph());
}

Result unchanged(const Patient& patient) { return patient.graph(); }

Result rebuilt(const Patient& patient) {
  return rewrite(patient.graph(), [](Rewriter&, const Node&) { return false; });
}

Result decomposed(const Patient& patient, const std::string& op) {
  if (!fused_operators(patient.graph()).contains(op)) return std::nullopt;
  return decompose_refused(patient.graph(), find_target("cpu"), {op});
}

Renames renames_in(const Field& arguments) {
  const std::vector<std::string> olds = arguments["old_names"].strings();
  const std::vector<std::string> news = arguments["new_names"].strings();
  if (olds.size() != news.size())
    arguments["new_names"].refuse("expected one for each of the {} in old_names", olds.size());
  Renames names;
  for (size_t index = 0; index < olds.size(); ++index) names[olds[index]] = news[index];
  return names;
}

const std::string& name_at(const std::vector<Port>& ports, const Field& index) {
  return ports[index.integer_in(0, std::ssize(ports) - 1)].name;
}

Result rename_input_axis(const Patient& patient) {
  const Field& arguments = patient.arguments;
  const std::string input = arguments["input_name"].present()
                                ? arguments["input_name"].string()
                                : std::string(name_at(signature_of(patient.graph()).inputs, arguments["input_idx"]));
  return name_input_axis(patient.graph(), input, arguments["dim_idx"].integer(), arguments["dim_name"].string());
}

Result rename_output_axis(const Patient& patient) {
  const Field& arguments = patient.arguments;
  const Signature signature = signature_of(patient.graph());
  return name_output_axis(patient.graph(), name_at(signature.outputs, arguments["output_idx"]),
                          arguments["dim_idx"].integer(), arguments["dim_name"].string());
}

Result expose_nodes(const Patient& patient) {
  const std::vector<std::string> names = own_node_names(patient.graph(), patient.arguments["names"], patient.warnings);
  Values values;
  for (const Node& node : patient.graph().body.nodes) {
    if (std::ranges::count(names, node.scope) > 0 && node.output() != ValueId::kNone) values.push_back(node.output());
  }
  if (values.empty()) patient.arguments["names"].refuse("the model has none of these nodes");
  return expose_values(patient.graph(), values);
}

Result expose_tensors(const Patient& patient) {
  const Field list = patient.arguments["intermediate_tensor_to_add"];
  std::vector<std::string> missing = list.strings();
  Values values;
  for (const Node& node : patient.graph().body.nodes) {
    for (const ValueId output : node.outputs) {
      if (output != ValueId::kNone && (list.items().empty() || std::erase(missing, patient.graph()[output].name) > 0))
        values.push_back(output);
    }
  }
  if (!missing.empty()) list.refuse("no node of the model makes '{}'", missing.front());
  return expose_values(patient.graph(), values);
}

Result expose_integers(const Patient& patient) {
  const std::string name = patient.arguments["output_name"].string();
  Graph exposed = expose_quantized_output(patient.graph(), name);
  const size_t position = output_position(patient.graph(), name);
  const Node& last = *Usage(patient.graph()).producer(patient.graph().body.outputs[position]);
  const std::vector<std::string>& names = exposed.output_names;
  patient.piece.opened_outputs[name] = {last, {names[position], names[names.size() - 2], names.back()}};
  return exposed;
}

Result take_lengths(const Patient& patient) {
  Result result = mask_to_sequence_lengths(patient.graph());
  if (result)
    patient.piece.added_inputs = [](const Batch& call) {
      return sequence_lengths_of(*find_tensor(call, std::string(kTokenMask)));
    };
  return result;
}

Result replace_fills(const Patient& patient) {
  return replace_mask_fills(patient.graph(), static_cast<float>(patient.arguments["threshold"].number(-3e30)),
                            static_cast<float>(patient.arguments["replacement"].number(-1e4)));
}

const std::vector<Surgeon> kSurgeons = {
    {"TieWordEmbeddings", plainly<tie_embeddings>},
    {"GemmToMatMulAdd", plainly<gemm_to_matmul_add>},
    {"MatMulAddToGemm", plainly<matmul_add_to_gemm>},
    {"ReciprocalMulToDiv", plainly<reciprocal_mul_to_div>},
    {"PackedAttentionToLoopMHA", plainly<packed_attention_to_loop>},
    {"AttentionMaskToSequenceLengths", take_lengths},
    {"RemoveRopeMultiCache",
     [](const Patient& it) { return keep_one_rotary_table(it.graph(), it.arguments["use_large_cache"].flag(false)); },
     "", "use_large_cache", true},
    {"ReplaceAttentionMaskValue", replace_fills, "", "threshold replacement", true},
    {"SimplifiedLayerNormToL2Norm", plainly<rms_norm_to_l2_norm>, "", "", true},
    {"SimplifiedLayerNormToRMSNorm", [](const Patient& it) { return decomposed(it, "SimplifiedLayerNormalization"); }},
    {"DecomposeQuickGelu", [](const Patient& it) { return decomposed(it, "QuickGelu"); }},
    {"DecomposeRotaryEmbedding", [](const Patient& it) { return decomposed(it, "RotaryEmbedding"); }},
    {"DeduplicateNodes", rebuilt},
    {"DeduplicateSubgraphInitializers", unchanged},

    {"RenameInputs", [](const Patient& it) { return it.piece.rename_inputs(renames_in(it.arguments)), unchanged(it); },
     "old_names new_names"},
    {"RenameOutputs",
     [](const Patient& it) { return it.piece.rename_outputs(renames_in(it.arguments)), unchanged(it); },
     "old_names new_names"},
    {"RenameInputDims", rename_input_axis, "dim_idx dim_name", "input_name input_idx"},
    {"RenameOutputDims", rename_output_axis, "output_idx dim_idx dim_name"},
    {"ReorderInputs",
     [](const Patient& it) -> Result { return reorder_inputs(it.graph(), it.arguments["permutation"].integers()); },
     "permutation"},

    {"ExposeOutputs", expose_nodes, "names"},
    {"AddIntermediateTensorsToOutputs", expose_tensors, "", "intermediate_tensor_to_add"},
    {"ExposeQuantizedOutput", expose_integers, "output_name"},

    {"RemoveInputs",
     [](const Patient& it) -> Result { return remove_inputs(it.graph(), it.arguments["names"].strings()); }, "names",
     "", true},
    {"RemoveInitializerFromInputs", [](const Patient& it) -> Result { return freeze_presets(it.graph()); }},
    {"RemoveMemcpy", plainly<remove_device_copies>},
    {"RemoveGidxFromMatMulNBits", plainly<remove_group_indices>, "", "", true},
    {"RemoveQDQ", plainly<remove_qdq_pairs>, "", "", true},
    {"RemoveDeqLin", plainly<fold_dequantizations>, "", "", true},
    // The writer states the shapes of inputs and outputs alone, and infers them in any case.
    {"RemoveShapes", unchanged},
    {"InferShapes", unchanged},
};

const Surgeon& surgeon_of(const Field& surgery) {
  std::vector<std::string> names(kSurgeons.size());
  std::ranges::transform(kSurgeons, names.begin(), &Surgeon::name);
  return *std::ranges::find(kSurgeons, surgery["surgeon"].one_of(names), &Surgeon::name);
}

void vet(const Field& options) {
  for (const Field& surgery : options["surgeries"].items()) {
    for (const std::string& argument : words_of(surgeon_of(surgery).needs)) {
      if (!surgery[argument].present())
        surgery[argument].refuse("it is missing, and {} needs it", surgeon_of(surgery).name);
    }
    renames_in(surgery);
  }
}

void settle(Field& options, const Accelerator& /*accelerator*/, std::vector<std::string>& warnings) {
  for (const Field& surgery : options["surgeries"].items()) {
    const Surgeon& surgeon = surgeon_of(surgery);
    const std::vector<std::string> known = words_of(text("surgeon {} {}", surgeon.needs, surgeon.may_have));
    for (const auto& [name, value] : surgery.members()) {
      if (std::ranges::count(known, name) == 0)
        warnings.push_back(value.remark("it is not honoured by {}", surgeon.name));
    }
  }
}

void operate(StepWork& work, Draft& draft) {
  for (const Field& surgery : work.options["surgeries"].items()) {
    const Surgeon& surgeon = surgeon_of(surgery);
    bool changed = false;
    for (Piece& piece : draft.pieces) {
      Result result = with_context(surgeon.name, [&] { return surgeon.operate({piece, surgery, work.warnings}); });
      if (result) piece.graph = std::move(*result);
      changed = changed || result.has_value();
    }
    if (!changed) work.warn("{} found nothing to change", surgeon.name);
    draft.is_lossy = draft.is_lossy || (changed && surgeon.is_lossy);
  }
  for (Piece& piece : draft.pieces) {
    if (work.options["remove_duplicate_initializers"].flag(true)) share_equal_weights(std::array{&piece.graph});
  }
}

}  // namespace

std::vector<StepKind> surgeries() {
  return {{.name = "GraphSurgeries",
           .options = with_file_options(
               {{.name = "surgeries", .required = true}, {"remove_duplicate_initializers", Option::Type::kFlag}}),
           .vet = vet,
           .settle = settle,
           .apply = operate}};
}

}  // namespace burnish::flows
