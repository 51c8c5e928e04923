#include "workflow/export/flags.h"

#include <utility>

#include "base/error.h"

namespace burnish {
namespace {

void check_layout(const ExportFlags& flags) {
  if (!flags.for_transformers_js()) return;
  for (const auto& [flag, given] : {std::pair("--legacy", flags.legacy),
                                    {"--monolith", flags.monolith},
                                    {"--no-post-process", flags.no_post_process},
                                    {"--dtype bf16", flags.dtype == "bf16"}}) {
    if (given) fail("{} does not go with --layout {}, which could not load the result", flag, flags.layout);
  }
}

}  // namespace

std::vector<std::string> review_flags(const ExportFlags& flags) {
  check_layout(flags);
  if (flags.legacy && flags.monolith) fail("--legacy splits a model and --monolith joins one; give one of them");
  const bool for_gpu = flags.device != "cpu";
  if (flags.optimize == "O4" || (flags.fuses() && (for_gpu || flags.dtype != "fp32"))) {
    fail(
        "--optimize {} for a GPU or in half precision is not supported; `burnish optimize MODEL -o DIR --target cuda "
        "--precision fp16` writes such a file, and checks it",
        flags.optimize);
  }
  std::vector<std::string> notes = flags.notes;
  if (for_gpu)
    notes.push_back(
        text("--device {} changes nothing: the files are the same, and are checked on the CPU.", flags.device));
  if (flags.optimize == "O1") notes.emplace_back("--optimize O1 changes nothing: constants are always folded.");
  if (flags.optimize == "O3") notes.emplace_back("--optimize O3 is taken as O2: GELU stays exact.");
  if (flags.pad_token_id) {
    notes.emplace_back("--pad_token_id goes only into the settings: the graph tells padding by attention_mask.");
  }
  return notes;
}

void refuse_flags_of_checkpoints(const ExportFlags& flags) {
  for (const auto& [flag, given] : {std::pair("--layout", flags.for_transformers_js()),
                                    {"--monolith", flags.monolith},
                                    {"--opset", flags.opset > 0},
                                    {"--dtype", flags.dtype != "fp32"},
                                    {"--optimize", flags.fuses()},
                                    {"--atol", flags.atol.has_value()},
                                    {"--pad_token_id", flags.pad_token_id.has_value()},
                                    {"--library-name", !flags.library.empty()},
                                    {"--no-dynamic-axes", flags.no_dynamic_axes},
                                    {"--rename-output", !flags.renamed_outputs.empty()}}) {
    if (given) fail("{} needs a checkpoint: ONNX files are only simplified or merged", flag);
  }
}

}  // namespace burnish
