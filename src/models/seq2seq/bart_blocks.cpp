#include "models/seq2seq/bart_blocks.h"

#include <algorithm>
#include <cmath>

namespace burnish::models::seq2seq {
namespace {

bool is_zero(const Constant& vector) {
  const Tensor values = vector.materialize();
  return std::ranges::all_of(values.elements<float>(), [](float value) { return value == 0; });
}

}  // namespace

Sizes read_bart_sizes(const Config& config, const BartDefaults& defaults) {
  const int64_t width = config["d_model"].size(defaults.width);
  const auto read_stack = [&](std::string_view side) {
    const Config heads = config[text("{}_attention_heads", side)];
    StackSizes sizes{.vocabulary = config["vocab_size"].size(defaults.vocabulary),
                     .positions = config["max_position_embeddings"].size(1024),
                     .layers = config[text("{}_layers", side)].size(defaults.layers),
                     .heads = heads.size(defaults.heads),
                     .inner_width = config[text("{}_ffn_dim", side)].size(defaults.inner_width)};
    if (width % sizes.heads != 0) heads.refuse(text("a divisor of d_model, which is {}", width));
    sizes.head_size = width / sizes.heads;
    return sizes;
  };
  return {.width = width, .encoder = read_stack("encoder"), .decoder = read_stack("decoder")};
}

ValueId BartLayers::run(const Module& module, Stack& stack, ValueId x) const {
  Builder& b = module.builder();
  const AttentionForm form{"q_proj", "k_proj", "v_proj", "out_proj", true, key_bias, true};
  for (int64_t index = 0; index < stack.sizes().layers; ++index) {
    const Module layer = module["layers"][index];
    layer.begin_scope();
    const auto add_step = [&](std::string_view norm, const auto& compute) {
      x = b.op("Add", {compute(norm_first ? layer[norm].layer_norm(x, kNormEpsilon) : x), x});
      if (!norm_first) x = layer[norm].layer_norm(x, kNormEpsilon);
    };
    add_step("self_attn_layer_norm", [&](ValueId y) { return stack.self_attention(layer["self_attn"], form, y); });
    if (stack.decodes()) {
      add_step("encoder_attn_layer_norm",
               [&](ValueId y) { return stack.cross_attention(layer["encoder_attn"], form, y); });
    }
    add_step("final_layer_norm", [&](ValueId y) {
      const ValueId inner = activate(b, layer["fc1"].linear(y, stack.sizes().inner_width), activation);
      return layer["fc2"].linear(inner, stack.width());
    });
  }
  module.begin_scope();
  return x;
}

ValueId embed_tokens(const Module& module, const Stack& stack, bool scaled) {
  Builder& b = module.builder();
  module.begin_scope();
  const ValueId x = module["embed_tokens"].embedding(stack.source(), stack.sizes().vocabulary, stack.width());
  return scaled ? b.op("Mul", {x, b.scalar(std::sqrt(stack.width()), DType::kFloat32)}) : x;
}

ValueId BartHead::logits(const Module& model, const Stack& stack, ValueId x) {
  Builder& b = model.builder();
  b.set_scope("head");
  const int64_t vocabulary = stack.sizes().vocabulary;
  if (const Module stored = model["final_logits_bias"]; !bias_.constant && stored.is_stored()) {
    bias_ = stored.stored({1, vocabulary});
    bias_.constant = Constant::reshaped(bias_.constant, {vocabulary});
  }
  // Most checkpoints never trained it.
  const bool adds = bias_.constant && !is_zero(*bias_.constant);
  return b.op("Linear", {x, model["lm_head.weight"].parameter({vocabulary, stack.width()}),
                         adds ? b.constant(bias_.constant, bias_.stored_name) : ValueId::kNone});
}

}  // namespace burnish::models::seq2seq
