// BART: learned positions, a norm after the embeddings, and a norm after each residual sum.
#include "models/seq2seq/bart_blocks.h"

namespace burnish::models::seq2seq {
namespace {

// The position tables begin with rows that nothing reads.
constexpr int64_t kFirstPosition = 2;

class Bart final : public Family {
 public:
  explicit Bart(const Config& config)
      : Family(read_bart_sizes(config)),
        layers_{read_activation(config["activation_function"])},
        scales_embeddings_(config["scale_embedding"].flag(false)),
        ties_head_(config["tie_word_embeddings"].flag(true)) {}

  void sort_out(Weights& weights) const override {
    if (ties_head_) {
      tie_tables(weights, {"shared", "encoder.embed_tokens", "decoder.embed_tokens", "lm_head"});
    } else {
      tie_tables(weights, {"shared", "encoder.embed_tokens", "decoder.embed_tokens"});
    }
    for (const char* unused : {"shared", "encoder.version", "decoder.version"}) weights.dismiss(unused);
  }

  ValueId encode(const Module& model, Stack& stack) override { return run(model["encoder"], stack); }

  ValueId decode(const Module& model, Stack& stack) override {
    return head_.logits(model, stack, run(model["decoder"], stack));
  }

 private:
  ValueId run(const Module& module, Stack& stack) const {
    const ValueId tokens = embed_tokens(module, stack, scales_embeddings_);
    const ValueId places = module["embed_positions"].embedding(
        stack.positions(kFirstPosition), *stack.sizes().positions + kFirstPosition, stack.width());
    const ValueId sum = module.builder().op("Add", {tokens, places});
    return layers_.run(module, stack, module["layernorm_embedding"].layer_norm(sum, kNormEpsilon));
  }

  BartLayers layers_;
  bool scales_embeddings_;
  bool ties_head_;
  BartHead head_;
};

}  // namespace

std::unique_ptr<Family> bart(const Config& config) { return std::make_unique<Bart>(config); }

}  // namespace burnish::models::seq2seq
