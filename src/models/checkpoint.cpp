#include "models/checkpoint.h"

#include <nlohmann/json.hpp>

#include "base/folder.h"
#include "ir/caches.h"
#include "models/adapter/adapter.h"
#include "models/architecture.h"
#include "models/axes.h"
#include "models/diffusion/pipeline.h"
#include "models/generation_settings.h"
#include "models/sentence_steps.h"

namespace burnish {
namespace {

using namespace models;

Config read_config(const Layout& layout, const std::filesystem::path& adapter = {}) {
  if (adapter.empty() && is_file(layout.transformer / kAdapterConfig)) {
    fail(
        "'{}' holds a PEFT adapter, which its weights may or may not include; name it with --adapter to merge it, or "
        "remove {}",
        layout.transformer, kAdapterConfig);
  }
  const std::filesystem::path file = layout.transformer / "config.json";
  if (!is_file(file)) fail("'{}' has no config.json", layout.transformer);
  return adapter.empty() ? Config::read(file) : Config::of(adapted_config(file, adapter), file);
}

const Architecture& supported_architecture(const Config& config) {
  const Architecture& architecture = architecture_of(config);
  // These change what transformers computes, in ways that are not built here.
  if (config["auto_map"].truthy() && !architecture.remote_code_is_upstream) {
    config["auto_map"].refuse("models that need no remote code");
  }
  config["transformers_weights"].allow_only("model.safetensors");
  for (const char* key : {"pruned_heads", "quantization_config"}) {
    if (config[key].truthy()) config[key].refuse();
  }
  architecture.check(config);
  return architecture;
}

// The task that a sentence-transformers folder gives its transformer.
std::optional<Task> pipeline_task(const Layout& layout) {
  if (!is_file(layout.root / "modules.json")) return std::nullopt;
  const Config settings = layout.transformer_settings();
  for (const char* key : {"config_args", "config_kwargs"}) {
    if (settings[key].truthy()) settings[key].refuse();
  }
  const Config named = settings["transformer_task"];
  const Config output = settings["modality_config"]["text"]["method_output_name"];
  if (named.string("") == "sequence-classification") {
    if (!layout.steps.empty()) fail("a cross-encoder followed by the module {} is not supported", layout.steps[0].type);
    output.allow_only("logits");
    return Task::kTextClassification;
  }
  if (named.string("feature-extraction") != "feature-extraction")
    named.refuse("feature-extraction, sequence-classification");
  output.allow_only("last_hidden_state");
  return Task::kFeatureExtraction;
}

Part mean_pooling() {
  Shape shape = token_integers().dims();
  shape.push_back(Dim::symbol("width"));
  Builder b;
  const ValueId tokens = b.input("token_embeddings", {DType::kFloat32, shape});
  b.output("sentence_embedding", b.op("Pool", {tokens, b.input("attention_mask", token_integers())}));
  return {.name = "pooling", .graph = b.finish()};
}

}  // namespace

Model build_model(const std::filesystem::path& folder, const std::string& task, const std::filesystem::path& adapter) {
  if (is_diffusers_folder(folder)) return build_diffusion_model(folder, task);
  const std::optional<Task> wanted = parse_task(task);
  const Layout layout(folder);
  const Config config = read_config(layout, adapter);
  const Architecture& architecture = supported_architecture(config);
  const std::optional<Task> implied = pipeline_task(layout);
  Model built = architecture.build({.layout = layout,
                                    .config = config,
                                    .task = wanted ? wanted : implied,
                                    .with_past = wanted ? task.ends_with(kWithPast) : !implied,
                                    .adapter = adapter});
  for (Part& part : built.parts) part.caches = cache_pairs(signature_of(part.graph));
  built.metadata["architecture"] = config["model_type"].string();
  if (config["problem_type"].present()) built.metadata["problem_type"] = config["problem_type"].string();
  if (generates(built.metadata["task"])) built.metadata[kGenerationKey] = generation_settings(layout.transformer);
  return built;
}

void check_architecture(const std::filesystem::path& folder) {
  if (is_diffusers_folder(folder)) return check_diffusion_model(folder);
  supported_architecture(read_config(Layout(folder)));
}

Part build_pooling(const std::filesystem::path& folder) {
  if (!is_file(folder / "modules.json")) return mean_pooling();
  const Layout layout(folder);
  if (layout.steps.empty()) fail("'{}' has no modules.json that lists a Pooling module", folder);
  const Config settings = layout.step_settings(layout.steps.front());
  Shape shape = token_integers().dims();
  shape.emplace_back(settings["embedding_dimension"].otherwise(settings["word_embedding_dimension"]).size());

  Builder b;
  const ValueId tokens = b.input("token_embeddings", {DType::kFloat32, shape});
  const ValueId mask = b.input("attention_mask", token_integers());
  const ValueId prompt_length = b.input("prompt_length", {DType::kInt64, Shape{}});
  b.output("sentence_embedding", embed_sentences(b, layout, tokens, mask, prompt_length));
  return {.name = "pooling", .graph = b.finish()};
}

}  // namespace burnish
