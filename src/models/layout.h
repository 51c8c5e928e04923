#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "models/config.h"

namespace burnish::models {

/// A sentence-transformers module.
struct Step {
  /// A class of that library without its package, such as "Pooling"; any other class in full.
  std::string type;
  std::filesystem::path subfolder;
};

/// Where the parts of a model's folder are.
struct Layout {
  explicit Layout(const std::filesystem::path& folder);

  /// sentence-transformers' settings for the transformer, and for the model as a whole. Either may be absent.
  Config transformer_settings() const;
  Config pipeline_settings() const { return Config::read_if_present(root / "config_sentence_transformers.json"); }
  Config step_settings(const Step& step) const { return Config::read(root / step.subfolder / "config.json"); }

  std::filesystem::path root;
  /// Has config.json, the weights and the tokenizer.
  std::filesystem::path transformer;
  /// What modules.json lists after the transformer.
  std::vector<Step> steps;
};

/// "Tanh" for any of that class's paths, such as "torch.nn.modules.activation.Tanh". Other paths stay as they are.
std::string torch_class(const std::string& path);

/// The names that the transformer's settings have had.
inline constexpr const char* kTransformerSettingsFiles[] = {"sentence_bert_config.json", "sentence_roberta_config.json",
                                                            "sentence_distilbert_config.json",
                                                            "sentence_xlm-roberta_config.json"};

}  // namespace burnish::models
