#pragma once

// The blocks that BERT and its relatives share.
#include <cstdint>
#include <optional>
#include <string_view>

#include "models/module.h"

namespace burnish::models {

/// Named as in BERT's config.json, and with its defaults.
struct EncoderConfig {
  int64_t vocab_size = 30522;
  int64_t max_position_embeddings = 512;
  /// Zero for a model with no table of token types.
  int64_t type_vocab_size = 2;
  int64_t hidden_size = 768;
  int64_t num_hidden_layers = 12;
  int64_t num_attention_heads = 12;
  int64_t intermediate_size = 3072;
  Activation hidden_act = Activation::kGelu;
  float layer_norm_eps = 1e-12F;
  /// Where the tables are not `hidden_size` wide.
  std::optional<int64_t> embedding_size;
  /// Where set, positions count the tokens other than this one, from just past it, and this one is its own position.
  std::optional<int64_t> uncounted_id;
  /// Without one, a sequence may have any length.
  bool has_position_table = true;
  /// All of config.json, for a family with settings of its own.
  std::optional<Config> settings;

  int64_t embedding_width() const { return embedding_size.value_or(hidden_size); }
  /// Fails unless the heads divide the width.
  int64_t head_size() const;
  int64_t longest_sequence() const { return max_position_embeddings - uncounted_id.value_or(-1) - 1; }
};

/// For a family that spells its settings as BERT does.
EncoderConfig read_encoder_config(const Config& config, const EncoderConfig& defaults = {});

struct EncoderInputs {
  ValueId ids;
  ValueId mask;
  /// Without them, every token has type zero.
  ValueId token_types = ValueId::kNone;
};

/// Word, type and position embeddings, summed.
ValueId sum_embeddings(const Module& embeddings, const EncoderConfig& config, const EncoderInputs& inputs);
/// The same, normalized.
ValueId embed(const Module& embeddings, const EncoderConfig& config, const EncoderInputs& inputs);

/// The modules of one layer. The defaults are BERT's.
struct LayerNames {
  std::string_view query = "attention.self.query";
  std::string_view key = "attention.self.key";
  std::string_view value = "attention.self.value";
  std::string_view attention_output = "attention.output.dense";
  std::string_view attention_norm = "attention.output.LayerNorm";
  std::string_view expand = "intermediate.dense";
  std::string_view contract = "output.dense";
  std::string_view output_norm = "output.LayerNorm";
};

/// Attention and then feed-forward, each normalized after its residual sum.
ValueId encoder_layer(const Module& layer, const EncoderConfig& config, ValueId x, ValueId mask,
                      const LayerNames& names = {}, ValueId distance_bias = ValueId::kNone);
/// What follows its attention's `mixed` rows.
ValueId finish_layer(const Module& layer, const EncoderConfig& config, ValueId x, ValueId mixed,
                     const LayerNames& names = {});
ValueId encoder_layers(const Module& layers, const EncoderConfig& config, ValueId x, ValueId mask,
                       const LayerNames& names = {}, ValueId distance_bias = ValueId::kNone);

/// Embeddings and layers under BERT's names.
ValueId encode_as_bert(const Module& model, const EncoderConfig& config, const EncoderInputs& inputs);

/// A square Linear and an activation on each sequence's first token.
ValueId summarize(const Module& dense, ValueId hidden, Activation activation);

}  // namespace burnish::models
