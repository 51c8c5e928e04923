#pragma once

// What BART shares with Marian and Whisper, whose settings and modules have its names.
#include <cstdint>

#include "models/seq2seq/family.h"

namespace burnish::models::seq2seq {

/// PyTorch's default, which these configs cannot change.
constexpr float kNormEpsilon = 1e-5F;

/// What a config that leaves them out means. The values are BART's.
struct BartDefaults {
  int64_t vocabulary = 50265;
  int64_t width = 1024;
  int64_t layers = 12;
  int64_t heads = 16;
  int64_t inner_width = 4096;
};

/// Of a model from text to text.
Sizes read_bart_sizes(const Config& config, const BartDefaults& defaults = {});

struct BartLayers {
  Activation activation;
  /// Whether a step normalizes its input, and not its residual sum.
  bool norm_first = false;
  bool key_bias = true;

  /// All layers of an encoder's or a decoder's module.
  ValueId run(const Module& module, Stack& stack, ValueId x) const;
};

/// The embeddings of the stack's tokens, which `scaled` multiplies by the root of their width.
ValueId embed_tokens(const Module& module, const Stack& stack, bool scaled);

/// `lm_head`, with any `final_logits_bias`. One object serves both decoders, which then share the bias.
class BartHead {
 public:
  ValueId logits(const Module& model, const Stack& stack, ValueId x);

 private:
  Weight bias_;
};

}  // namespace burnish::models::seq2seq
