#include "models/architecture.h"

#include <algorithm>
#include <ranges>

#include "models/adapter/adapter.h"

namespace burnish::models {
namespace {

constexpr std::vector<Architecture> (*kKinds[])() = {
    media_architectures,
    text_encoder_architectures,
    decoder_architectures,
    encoder_decoder_architectures,
};

const std::vector<Architecture>& architectures() {
  static const std::vector<Architecture> all = [] {
    std::vector<Architecture> listed;
    for (const auto kind : kKinds) std::ranges::move(kind(), std::back_inserter(listed));
    std::ranges::sort(listed, {}, &Architecture::model_type);
    return listed;
  }();
  return all;
}

}  // namespace

Weights Checkpoint::weights(std::string_view base_prefix) const {
  Weights stored(layout.transformer, base_prefix);
  if (!adapter.empty()) merge_adapter(adapter, stored);
  return stored;
}

const Architecture& architecture_of(const Config& config) {
  if (const Architecture* found = find_architecture(config)) return *found;
  constexpr std::string_view kAdvice = "export it to ONNX with PyTorch or Optimum, and give Burnish the .onnx file";
  if (!config["model_type"].present() && config["pretrained_cfg"].present()) {
    fail("timm's checkpoints are not supported: {}", kAdvice);
  }
  fail("the architecture '{}' is not supported; supported: {}. For any other, {}", config["model_type"].string(),
       join(architectures() | std::views::transform(&Architecture::model_type)), kAdvice);
}

const Architecture* find_architecture(const Config& config) {
  const auto found = std::ranges::find(architectures(), config["model_type"].string(""), &Architecture::model_type);
  return found == architectures().end() ? nullptr : &*found;
}

}  // namespace burnish::models
