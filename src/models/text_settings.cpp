#include "models/text_settings.h"

#include <algorithm>

#include "models/architecture.h"
#include "models/heads.h"
#include "models/layout.h"
#include "models/tokenizer/document.h"

namespace burnish {
namespace {

using namespace models;

// Where neither the tokenizer nor the model names a limit.
constexpr int64_t kUsualLength = 512;
// No classifier has more, and a mistaken count should not exhaust memory.
constexpr int64_t kMostLabels = 10'000'000;

int64_t max_length(const Config& config, const TokenizerSettings& tokenizer, const Config& module) {
  const Config own = module["max_seq_length"].otherwise(tokenizer["model_max_length"]).otherwise(tokenizer["max_len"]);
  const Architecture* known = find_architecture(config);
  const int64_t table = known != nullptr ? known->check(config) : config["max_position_embeddings"].size(kUsualLength);
  return std::min(own.size(table), table);
}

// Early Llama configs say -1 for none.
int64_t config_pad_id(const Config& config) {
  const Config id = config["pad_token_id"];
  return id.real(0) < 0 ? 0 : id.index(0);
}

std::vector<std::string> read_labels(const Config& config) {
  const int64_t count = label_count(config);
  if (count > kMostLabels) config["num_labels"].refuse();
  std::map<std::string, std::string> named;
  for (const auto& [id, label] : config["id2label"].members()) named[id] = label.as_text();
  std::vector<std::string> labels;
  for (int64_t id = 0; id < count; ++id) {
    const auto found = named.find(std::to_string(id));
    labels.push_back(found != named.end() ? found->second : text("LABEL_{}", id));
  }
  return labels;
}

std::string read_cross_encoder_activation(const Config& config, const Config& pipeline) {
  const Config named = pipeline["activation_fn"]
                           .otherwise(config["sentence_transformers"]["activation_fn"])
                           .otherwise(config["sbert_ce_default_activation_function"]);
  return torch_class(named.string(label_count(config) == 1 ? "Sigmoid" : "Identity"));
}

}  // namespace

TextSettings text_settings(const std::filesystem::path& folder) {
  const Layout layout(folder);
  const Config config = Config::read_if_present(layout.transformer / "config.json");
  const Config module = layout.transformer_settings();
  const Config pipeline = layout.pipeline_settings();
  for (const char* key : {"tokenizer_args", "processor_kwargs", "processing_kwargs", "tokenizer_name_or_path",
                          "query_length", "document_length", "query_expansion"}) {
    if (module[key].truthy()) module[key].refuse();
  }
  const TokenizerSettings tokenizer(layout.transformer);
  const Batching batching = read_batching(tokenizer);

  TextSettings settings{.max_length = max_length(config, tokenizer, module),
                        .lower_case = module["do_lower_case"].flag(false),
                        .pad_id = batching.pad_id ? *batching.pad_id : config_pad_id(config),
                        .pad_left = batching.pad_left,
                        .truncate_left = batching.truncate_left,
                        .default_prompt_name = pipeline["default_prompt_name"].string(""),
                        .activation = read_cross_encoder_activation(config, pipeline),
                        .labels = read_labels(config)};
  for (const auto& [name, prompt] : pipeline["prompts"].members()) settings.prompts[name] = prompt.string("");
  if (pipeline["truncate_dim"].present()) settings.truncate_dim = pipeline["truncate_dim"].size();
  for (const Step& step : layout.steps) {
    if (step.type == "Pooling") settings.include_prompt = layout.step_settings(step)["include_prompt"].flag(true);
  }
  return settings;
}

bool has_tokenizer(const std::filesystem::path& folder) {
  return can_assemble_tokenizer(TokenizerSettings(Layout(folder).transformer));
}

std::string vocabulary_fingerprint(const std::filesystem::path& folder) {
  const TokenizerSettings settings(Layout(folder).transformer);
  return can_assemble_tokenizer(settings) ? text("{:016x}", hash_vocabulary(settings)) : "";
}

std::string tokenizer_json(const std::filesystem::path& folder) {
  return assemble_tokenizer(TokenizerSettings(Layout(folder).transformer));
}

}  // namespace burnish
