#include "workflow/page/usage.h"

#include <algorithm>
#include <array>

#include "base/format.h"
#include "ir/seq2seq_parts.h"
#include "models/diffusion/parts.h"
#include "workflow/page/probe_script.h"
#include "workflow/page/session_code.h"
#include "workflow/page/snippet.h"
#include "workflow/sources/source.h"

namespace burnish {
namespace {

struct OptimumClass {
  std::string_view task;
  /// What it reads from the model.
  std::string_view output;
  std::string_view name;
};

constexpr auto kOptimumClasses = std::to_array<OptimumClass>({
    {"feature-extraction", "last_hidden_state", "ORTModelForFeatureExtraction"},
    {"feature-extraction", "token_embeddings", "ORTModelForFeatureExtraction"},
    {"text-classification", "logits", "ORTModelForSequenceClassification"},
    {"token-classification", "logits", "ORTModelForTokenClassification"},
    {"question-answering", "start_logits", "ORTModelForQuestionAnswering"},
    {"fill-mask", "logits", "ORTModelForMaskedLM"},
    {"text-generation", "present.0.key", "ORTModelForCausalLM"},
    {"image-classification", "logits", "ORTModelForImageClassification"},
});

std::string path_literal(const Report& report, const WrittenOnnx& file) {
  return python_literal((report.output / file.path()).string());
}

// ONNX Runtime only logs that a provider did not start, and runs on the CPU.
std::string provider_check(const Report& report, const std::string& session) {
  if (!is_for_device(report)) return "";
  return text("assert {}.get_providers()[0] == provider, f\"{{provider}} did not start\"\n", session);
}

std::string for_diffusers(const Report& report, std::span<const WrittenOnnx> files, const SessionCode& code) {
  const auto is_of_diffusers = [](const WrittenOnnx& file) {
    return std::ranges::count(kDiffusionParts, file.report->part) > 0;
  };
  if (!std::ranges::all_of(files, is_of_diffusers)) return "";
  std::string program =
      "import onnxruntime as ort\nfrom diffusers import OnnxRuntimeModel  # diffusers 0.39 has it, and 0.43 does "
      "not\n\n" +
      code.statements() +
      "\n\ndef load(path, options, provider_options):\n"
      "    session = OnnxRuntimeModel.load_model(path, provider, options, provider_options)\n";
  if (is_for_device(report)) program += "    " + provider_check(report, "session");
  program += "    return OnnxRuntimeModel(session)\n\n\n";
  for (size_t index = 0; const WrittenOnnx& file : files) {
    const auto& [options, provider_options] = code.names_of(index++);
    program +=
        text("{} = load({}, {}, {})\n", file.report->part, path_literal(report, file), options, provider_options);
  }
  return program;
}

std::string optimum_class(const Report& report) {
  if (has_file(report, kPipelineIndex)) return "ORTDiffusionPipeline";
  if (!has_file(report, "config.json")) return "";
  if (has_file(report, text("{}.onnx", kCachedDecoderPart))) {
    return report.task == "automatic-speech-recognition" ? "ORTModelForSpeechSeq2Seq" : "ORTModelForSeq2SeqLM";
  }
  const auto found = std::ranges::find_if(kOptimumClasses, [&](const OptimumClass& each) {
    return each.task == report.task && std::ranges::count(report.outputs, each.output, &OutputRole::name) > 0;
  });
  return found == kOptimumClasses.end() ? "" : std::string(found->name);
}

std::string for_optimum(const Report& report, std::span<const WrittenOnnx> files, const SessionCode& code) {
  const std::string loader = optimum_class(report);
  if (loader.empty()) return "";
  const bool is_pipeline = has_file(report, kPipelineIndex);
  std::string program = text(
      "import onnxruntime as ort\nfrom optimum.onnxruntime import {0}\n\n{1}\n{2} = {0}.from_pretrained(\n    {3},\n"
      "    provider=provider,\n    provider_options=provider_options,\n    session_options=options,\n",
      loader, code.statements(), is_pipeline ? "pipeline" : "model", python_literal(report.output.string()));
  for (size_t index = 1; is_pipeline && index < files.size(); ++index) {
    const SessionCode::Names& names = code.names_of(index);
    if (names == code.names_of(0)) continue;
    program += text("    {}_session=ort.InferenceSession({}, {}, [provider], [{}]),\n", files[index].part,
                    path_literal(report, files[index]), names.session_options, names.provider_options);
  }
  const char* session = is_pipeline        ? "pipeline.unet.session"
                        : files.size() > 1 ? "model.decoder.session"
                                           : "model.session";
  program += ")\n" + provider_check(report, session);
  return is_pipeline ? program + "# image = pipeline(\"A lighthouse at dusk\").images[0]\n" : program;
}

}  // namespace

Programs usage_of(const Report& report) {
  if (!report.ok) return {};
  Programs programs{.burnish = join(loading_snippet(report), "\n") + '\n'};
  const std::vector<WrittenOnnx> files = written_onnx(report);
  if (files.empty()) return programs;
  const SessionCode code(report, files);
  programs.diffusers = for_diffusers(report, files, code);
  programs.optimum = for_optimum(report, files, code);
  programs.onnxruntime = probe_script(report, files, code);
  return programs;
}

}  // namespace burnish
