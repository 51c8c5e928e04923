#include "capi/open_model.h"

#include <algorithm>
#include <ranges>

#include "capi/status.h"
#include "runners/engine_runner.h"
#include "runtime/artifact.h"
#include "runtime/gpu/target.h"

namespace burnish::capi {
namespace {

std::vector<std::string> parts_to_open(const Model& model, const burnish_options& options) {
  if (options.part != nullptr) return {options.part};
  std::vector<std::string> names(model.parts.size());
  std::ranges::transform(model.parts, names.begin(), &Part::name);
  const std::vector<std::string_view> generating = generating_parts(names);
  return generating.empty() ? std::vector<std::string>(1)
                            : std::vector<std::string>(generating.begin(), generating.end());
}

}  // namespace

OpenModel::OpenModel(const std::filesystem::path& path, const burnish_options& options) {
  constexpr int kMostThreads = 1024;
  if (options.threads < 0 || options.threads > kMostThreads) {
    throw Refusal{BURNISH_BAD_ARGUMENT, text("the number of threads cannot be {}", options.threads)};
  }
  EngineOptions engine{.threads = options.threads, .device = options.device != nullptr ? options.device : ""};
  failing_as(BURNISH_BAD_ARGUMENT, [&] { gpu::parse_device(engine.device); });
  std::error_code absent;
  const std::filesystem::path file = std::filesystem::is_directory(path, absent) ? path / "model.burnish" : path;
  const Artifact artifact = failing_as(BURNISH_BAD_MODEL, [&] { return read_artifact(file); });
  failing_as(BURNISH_NO_DEVICE, [&] { check_device(artifact.hints, engine); });
  failing_as(BURNISH_BAD_MODEL, [&] {
    for (const std::string& part : parts_to_open(artifact.model, options)) {
      engine.part = part;
      parts_.push_back(open_engine(artifact, engine));
    }
    const auto settings = artifact.model.metadata.find(kGenerationKey);
    const bool is_whole = parts_.size() > 1 || artifact.model.parts.size() == 1;
    if (is_whole && settings != artifact.model.metadata.end()) generation_ = parse_generation_config(settings->second);
  });
  inputs_ = describe(runner().signature().inputs);
  outputs_ = describe(runner().signature().outputs);
}

std::vector<burnish_tensor> OpenModel::describe(const std::vector<Port>& ports) {
  std::vector<burnish_tensor> tensors;
  tensors.reserve(ports.size());
  for (const Port& port : ports) {
    Integers& shape = shapes_.emplace_back();
    for (const Dim& size : port.type.shape.value_or(Shape())) shape.push_back(size.value().value_or(-1));
    tensors.push_back({port.name.c_str(), static_cast<int32_t>(port.type.dtype),
                       port.type.shape ? static_cast<int32_t>(shape.size()) : -1, shape.data(), nullptr});
  }
  return tensors;
}

const GenerationConfig& OpenModel::generation() const {
  if (generation_ && find_input(runner(), "input_ids") != nullptr) return *generation_;
  throw Refusal{BURNISH_BAD_MODEL, text("the model does not generate from tokens, which takes a whole language model "
                                        "compiled from its checkpoint; it takes {} and gives {}",
                                        join(inputs_ | std::views::transform(&burnish_tensor::name)),
                                        join(outputs_ | std::views::transform(&burnish_tensor::name)))};
}

TokenModel OpenModel::token_model() const {
  std::vector<const Runner*> runners(parts_.size());
  std::ranges::transform(parts_, runners.begin(), &std::unique_ptr<Runner>::get);
  return burnish::token_model(generation(), runners);
}

}  // namespace burnish::capi
