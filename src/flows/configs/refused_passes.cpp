// The passes of Olive that Burnish does not run.

#include <algorithm>

#include "flows/configs/reader.h"

namespace burnish::flows {
namespace {

struct Refusal {
  std::string_view why;
  std::string_view types;
};

constexpr Refusal kRefusals[] = {
    {"it trains the model, which Burnish does not do; train with PEFT, and name the result as adapter_path",
     "LoRA QLoRA DoRA LoHa LoKr LoftQ SDLoRA QuantizationAwareTraining SpinQuant"},
    {"it needs Qualcomm's toolchain",
     "QNNConversion QNNModelLibGenerator QNNContextBinaryGenerator QNNPreprocess MixedPrecisionOverrides "
     "QairtPreparation QairtGenAIBuilder "
     "QairtEncapsulation QairtMHA2SHA QairtPipelinePass SNPEConversion SNPEQuantization SNPEtoONNXConversion "
     "AimetQuantization"},
    {"it needs AMD's toolchain",
     "QuarkQuantization QuarkQuantizationVitisAI VitisGenerateModelLLM VitisGenerateModelSD VitisAIAddMetaData "
     "VitisAIQuantization RyzenGenerateModelLLM"},
    {"it needs NVIDIA's toolchain", "NVModelOptQuantization NVModelOptGraphSurgery TorchTRTConversion"},
    {"it needs Intel's toolchain; of that, Burnish runs only OpenVINOConversion",
     "OpenVINOEncapsulation OpenVINOIoUpdate OpenVINOOptimumConversion OpenVINOQuantization "
     "OpenVINOQuantizationWithAccuracy OpenVINOWeightCompression "
     "IncQuantization IncStaticQuantization IncDynamicQuantization"},
    {"it prepares a model for a vendor's compiler, which Burnish does not run",
     "EPContextBinaryGenerator StaticLLM ComposeOnnxModels InputNCHWtoNHWC AitkPython"},
    {"Burnish does not have that method; Gptq, Rtn and OnnxBlockWiseRtnQuantization round weights",
     "QuaRot AutoAWQQuantizer AutoClip KQuant OnnxBnb4Quantization SliceGPT SparseGPT"},
    {"an adapter_path is always merged into the weights", "MergeAdapterWeights ExtractAdapters"},
    {"Burnish has no such pass",
     "MobiusBuilder OnnxScriptFusion OnnxDiscrepancyCheck SaveTestModelConfig ConvertHfToGGUF CaptureLayerAnnotations "
     "InsertBeamSearch "
     "AppendPrePostProcessingOps PyTorchTensorParallel MoEExpertsDistributor"},
};

}  // namespace

std::string why_refused(std::string_view type) {
  const auto found = std::ranges::find_if(
      kRefusals, [&](const Refusal& each) { return std::ranges::count(words_of(each.types), type) > 0; });
  return found == std::end(kRefusals) ? "" : std::string(found->why);
}

std::vector<std::string> refused_types() {
  std::vector<std::string> types;
  for (const Refusal& each : kRefusals) std::ranges::move(words_of(each.types), std::back_inserter(types));
  return types;
}

}  // namespace burnish::flows
