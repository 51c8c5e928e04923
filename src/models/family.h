#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "models/encoder.h"
#include "models/task.h"

namespace burnish::models {

/// Logits for a whole text: `summary` and the activation on its first token, and then `output`.
struct TextHead {
  std::string summary;
  Activation activation;
  std::string output;
};

/// Logits over the vocabulary: `dense`, the activation, `norm` and `output`, whose weight may be the word embeddings.
struct MaskHead {
  std::string dense;
  /// Absent for the one that the layers use.
  std::optional<Activation> activation;
  std::string norm;
  std::string output;
  /// The name that the output's bias is also known by, if any.
  std::string bias_alias;
  bool has_bias = true;
  bool is_always_tied = false;
};

/// All that sets one kind of encoder apart. Module names leave out the base model's prefix.
struct Family {
  std::string_view base_prefix;
  /// For a folder whose tokenizer_config.json names none.
  std::string_view tokenizer_class;
  /// Whether Optimum's export has a token_type_ids input.
  bool takes_token_types = false;
  EncoderConfig (*configure)(const Config& config);
  /// Gives the last hidden state.
  ValueId (*encode)(const Module& model, const EncoderConfig& config, const EncoderInputs& inputs);
  TextHead text_head;
  MaskHead mask_head;
  /// Modules that checkpoints may hold and no task uses.
  std::vector<std::string> unused_heads;
  std::string word_table = "embeddings.word_embeddings";
  /// Gives the start and the end of an answer.
  std::string span_head = "qa_outputs";
  /// Where set, gives what the last Linear of a task's head reads, in place of the usual steps.
  ValueId (*prepare_head)(Task task, const Module& model, const EncoderConfig& config, ValueId hidden,
                          ValueId mask) = nullptr;
  /// Where set, changes what of the above depends on config.json.
  void (*adapt)(Family& family, const Config& config) = nullptr;
};

// Each is defined by a file in families/.
Family albert();
Family bert();
Family deberta_v2();
Family distilbert();
Family electra();
Family modernbert();
Family mpnet();
Family roberta();
Family xlm_roberta();

}  // namespace burnish::models
