// Marian (OPUS-MT): BART with sinusoidal positions and no norm after the embeddings, and perhaps two vocabularies.
#include <cmath>

#include "models/seq2seq/bart_blocks.h"

namespace burnish::models::seq2seq {
namespace {

bool shares_vocabulary(const Config& config) { return config["share_encoder_decoder_embeddings"].flag(true); }

Sizes read_sizes(const Config& config) {
  Sizes sizes = read_bart_sizes(config, {.vocabulary = 58101});
  if (!shares_vocabulary(config))
    sizes.decoder.vocabulary = config["decoder_vocab_size"].size(sizes.encoder.vocabulary);
  return sizes;
}

// Each row has the sines, and then the cosines.
ConstantPtr sinusoids(int64_t positions, int64_t width) {
  return Constant::computed(
      DType::kFloat32, {positions, width}, {}, [=](std::span<const Tensor>, const TensorView& table) {
        const int64_t sines = (width + 1) / 2;
        for (int64_t column = 0; column < width; ++column) {
          const double period =
              std::pow(10000.0, 2.0 * static_cast<double>(column % sines) / static_cast<double>(width));
          for (int64_t row = 0; row < positions; ++row) {
            const double angle = static_cast<double>(row) / period;
            table.elements<float>()[row * width + column] =
                static_cast<float>(column < sines ? std::sin(angle) : std::cos(angle));
          }
        }
      });
}

class Marian final : public Family {
 public:
  explicit Marian(const Config& config)
      : Family(read_sizes(config)),
        layers_{read_activation(config["activation_function"])},
        scales_embeddings_(config["scale_embedding"].flag(false)),
        shares_vocabulary_(shares_vocabulary(config)),
        ties_head_(config["tie_word_embeddings"].flag(true)),
        sinusoids_(sinusoids(*sizes().encoder.positions, sizes().width)) {}

  void sort_out(Weights& weights) const override {
    if (shares_vocabulary_ && ties_head_) {
      tie_tables(weights, {"shared", "encoder.embed_tokens", "decoder.embed_tokens", "lm_head"});
    } else if (shares_vocabulary_) {
      tie_tables(weights, {"shared", "encoder.embed_tokens", "decoder.embed_tokens"});
    } else if (ties_head_) {
      tie_tables(weights, {"decoder.embed_tokens", "lm_head"});
    }
    weights.dismiss("shared");
  }

  ValueId encode(const Module& model, Stack& stack) override { return run(model["encoder"], stack); }

  ValueId decode(const Module& model, Stack& stack) override {
    return head_.logits(model, stack, run(model["decoder"], stack));
  }

 private:
  ValueId run(const Module& module, Stack& stack) const {
    Builder& b = module.builder();
    const ValueId tokens = embed_tokens(module, stack, scales_embeddings_);
    const Module stored = module["embed_positions.weight"];
    const ValueId table =
        stored.is_stored() ? stored.parameter(sinusoids_->shape()) : b.constant(sinusoids_, "sinusoids");
    return layers_.run(module, stack, b.op("Add", {tokens, b.op("Gather", {table, stack.positions()})}));
  }

  BartLayers layers_;
  bool scales_embeddings_;
  bool shares_vocabulary_;
  bool ties_head_;
  ConstantPtr sinusoids_;
  BartHead head_;
};

}  // namespace

std::unique_ptr<Family> marian(const Config& config) { return std::make_unique<Marian>(config); }

}  // namespace burnish::models::seq2seq
