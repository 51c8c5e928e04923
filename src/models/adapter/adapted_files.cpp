// An adapter keeps no config.json, so what it changed about the model is told from its settings and its tensors.
#include <algorithm>
#include <cctype>
#include <nlohmann/json.hpp>

#include "base/folder.h"
#include "models/adapter/adapter.h"
#include "models/heads.h"
#include "models/layout.h"
#include "models/text_settings.h"

namespace burnish::models {
namespace {

constexpr const char* kConfig = "config.json";
constexpr std::pair<std::string_view, std::string_view> kClassEndings[] = {
    {"SEQ_CLS", "ForSequenceClassification"},
    {"TOKEN_CLS", "ForTokenClassification"},
    {"QUESTION_ANS", "ForQuestionAnswering"},
    {"FEATURE_EXTRACTION", "Model"},
};
constexpr std::string_view kLabelLayers[] = {"classifier", "classifier.out_proj", "score"};
constexpr std::string_view kTokenTables[] = {"embed_in", "embed_tokens",   "shared",
                                             "wte",      "tok_embeddings", "word_embeddings"};
// Some people save the trained model's config beside the adapter.
constexpr const char* kTrainedSettings[] = {"id2label", "label2id", "problem_type", "pad_token_id"};
constexpr std::string_view kNotTheTokenizers[] = {kConfig, "generation_config.json", "preprocessor_config.json",
                                                  "processor_config.json", "modules.json"};

// Empty when it is the base model's.
std::string trained_class(const Config& settings, const Config& base) {
  for (const auto& [task_type, ending] : kClassEndings) {
    if (settings["task_type"].string("") != task_type) continue;
    const std::string saved = saved_class(base);
    return text("{}{}", saved.substr(0, std::min({saved.find("For", 1), saved.find("LMHead"), saved.find("Model")})),
                ending);
  }
  const std::string mapped = settings["auto_mapping"]["base_model_class"].string("");
  return task_of_class(mapped) ? mapped : "";
}

bool is_weight_of(std::span<const std::string_view> modules, std::string_view name) {
  return std::ranges::any_of(modules, [&](std::string_view module) {
    return name.ends_with(text(".{}.weight", module)) || name.ends_with(text(".{}.base_layer.weight", module));
  });
}

void set_labels(Json& config, int64_t count) {
  for (const char* key : {"id2label", "label2id", "num_labels"}) config.erase(key);
  for (int64_t id = 0; id < count; ++id) {
    config["id2label"][std::to_string(id)] = text("LABEL_{}", id);
    config["label2id"][text("LABEL_{}", id)] = id;
  }
}

bool is_tokenizer_file(const SideFile& file) {
  const std::string& name = file.name.native();
  const bool is_of_sentences = name.contains("sentence_") || std::isdigit(static_cast<unsigned char>(name[0])) != 0;
  return !is_of_sentences && std::ranges::count(kNotTheTokenizers, name) == 0;
}

// The modules after the transformer are built from the base model's folder.
void check_same_steps(const Layout& base, const Layout& adapted) {
  if (adapted.steps.empty()) return;
  if (!std::ranges::equal(base.steps, adapted.steps, {}, &Step::type, &Step::type) ||
      std::ranges::count(adapted.steps, "Dense", &Step::type) > 0) {
    fail("the adapter in '{}' has sentence-transformers modules of its own, which is not supported", adapted.root);
  }
}

}  // namespace

Json adapted_config(const std::filesystem::path& config_file, const std::filesystem::path& adapter) {
  Json config = read_json(config_file);
  const std::string trained = trained_class(Config::read(adapter / kAdapterConfig), Config::of(config, config_file));
  if (!config.is_object()) return config;
  if (!trained.empty()) config["architectures"] = Json::array({trained});
  const Json own = is_file(adapter / kConfig) ? read_json(adapter / kConfig) : Json();
  for (const char* key : kTrainedSettings) {
    if (own.contains(key)) config[key] = own[key];
  }
  for (const auto& [name, tensor] : read_weights(adapter, kAdapterStem)) {
    if (is_weight_of(kTokenTables, name)) config["vocab_size"] = tensor->rows();
    if (is_weight_of(kLabelLayers, name) && tensor->rows() != label_count(Config::of(config, config_file))) {
      set_labels(config, tensor->rows());
    }
  }
  return config;
}

std::vector<SideFile> adapted_side_files(const std::filesystem::path& folder, const std::filesystem::path& adapter) {
  const Layout layout(folder);
  check_same_steps(layout, Layout(adapter));
  const Json config = adapted_config(layout.transformer / kConfig, adapter);
  std::vector<SideFile> own = side_files(adapter);
  const bool replaces_tokenizer = has_tokenizer(adapter);
  std::erase_if(own, [&](const SideFile& file) {
    return file.name == kConfig || (is_tokenizer_file(file) && !replaces_tokenizer);
  });
  if (own.empty() && config == read_json(layout.transformer / kConfig)) return {};
  own.push_back({.name = kConfig, .contents = format_json(config)});
  for (SideFile& file : side_files(folder)) {
    const bool replaced = std::ranges::count(own, file.name, &SideFile::name) > 0;
    if (!replaced && !(replaces_tokenizer && is_tokenizer_file(file))) own.push_back(std::move(file));
  }
  return own;
}

}  // namespace burnish::models
