// Whisper: two convolutions over a fixed length of log-mel features, and BART's layers with their norms first.
#include "models/seq2seq/bart_blocks.h"

namespace burnish::models::seq2seq {
namespace {

constexpr int64_t kFramesPerPosition = 2;

Sizes read_sizes(const Config& config) {
  Sizes sizes =
      read_bart_sizes(config, {.vocabulary = 51865, .width = 384, .layers = 4, .heads = 6, .inner_width = 1536});
  sizes.encoder.vocabulary = 0;
  sizes.encoder.positions = config["max_source_positions"].size(1500);
  sizes.decoder.positions = config["max_target_positions"].size(448);
  sizes.features = Extents{config["num_mel_bins"].size(80), kFramesPerPosition * *sizes.encoder.positions};
  return sizes;
}

// Of [B, C, frames].
ValueId convolve(const Module& module, ValueId x, int64_t outputs, int64_t stride) {
  constexpr int64_t kKernel = 3;
  Builder& b = module.builder();
  const ValueId weight = module["weight"].parameter({outputs, b.type(x).fixed(1), kKernel});
  const Attributes window = {
      {"kernel_shape", Integers{kKernel}}, {"pads", Integers{1, 1}}, {"strides", Integers{stride}}};
  return activate(b, b.op("Conv", {x, weight, module["bias"].parameter({outputs})}, window), Activation::kGelu);
}

// transformers reads `scale_embedding`, and does nothing with it.
class Whisper final : public Family {
 public:
  explicit Whisper(const Config& config)
      : Family(read_sizes(config)),
        layers_{.activation = read_activation(config["activation_function"]), .norm_first = true, .key_bias = false},
        ties_head_(config["tie_word_embeddings"].flag(true)) {}

  void sort_out(Weights& weights) const override {
    if (ties_head_) tie_tables(weights, {"decoder.embed_tokens", "proj_out"});
  }

  ValueId encode(const Module& model, Stack& stack) override {
    Builder& b = model.builder();
    const Module encoder = model["encoder"];
    encoder.begin_scope();
    ValueId x = convolve(encoder["conv1"], stack.source(), stack.width(), 1);
    x = convolve(encoder["conv2"], x, stack.width(), kFramesPerPosition);
    x = b.op("Transpose", {x}, {{"perm", Integers{0, 2, 1}}});
    return run(encoder, stack, x,
               encoder["embed_positions.weight"].parameter({*stack.sizes().positions, stack.width()}));
  }

  ValueId decode(const Module& model, Stack& stack) override {
    const Module decoder = model["decoder"];
    const ValueId tokens = embed_tokens(decoder, stack, false);
    const ValueId places =
        decoder["embed_positions"].embedding(stack.positions(), *stack.sizes().positions, stack.width());
    const ValueId x = run(decoder, stack, tokens, places);
    model.builder().set_scope("head");
    return model["proj_out"].linear(x, stack.sizes().vocabulary, false);
  }

 private:
  ValueId run(const Module& module, Stack& stack, ValueId embedded, ValueId places) const {
    const ValueId x = layers_.run(module, stack, module.builder().op("Add", {embedded, places}));
    return module["layer_norm"].layer_norm(x, kNormEpsilon);
  }

  BartLayers layers_;
  bool ties_head_;
};

}  // namespace

std::unique_ptr<Family> whisper(const Config& config) { return std::make_unique<Whisper>(config); }

}  // namespace burnish::models::seq2seq
