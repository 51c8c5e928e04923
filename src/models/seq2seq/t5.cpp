// T5, its version 1.1 (Flan) and mT5: no biases, RMS norms before each step, and a bias for the distance between
// tokens.
#include <cmath>

#include "models/distance_bias.h"
#include "models/seq2seq/family.h"

namespace burnish::models::seq2seq {
namespace {

constexpr AttentionForm kAttention = {.query = "q", .key = "k", .value = "v", .output = "o"};
// A table is made with a column for each distance.
constexpr int64_t kLongestReach = 1 << 16;

struct Defaults {
  int64_t vocabulary, layers, heads, inner_width;
  std::string_view feed_forward;
};

Sizes read_sizes(const Config& config, const Defaults& defaults) {
  const StackSizes encoder{.vocabulary = config["vocab_size"].size(defaults.vocabulary),
                           .layers = config["num_layers"].size(defaults.layers),
                           .heads = config["num_heads"].size(defaults.heads),
                           .head_size = config["d_kv"].size(64),
                           .inner_width = config["d_ff"].size(defaults.inner_width)};
  StackSizes decoder = encoder;
  decoder.layers = config["num_decoder_layers"].size(encoder.layers);
  return {.width = config["d_model"].size(512), .encoder = encoder, .decoder = decoder};
}

DistanceBuckets read_buckets(const Config& config) {
  const Config count = config["relative_attention_num_buckets"];
  const Config reach = config["relative_attention_max_distance"];
  const DistanceBuckets buckets{.count = count.size(32), .reach = reach.size(128)};
  if (buckets.count < 4) count.refuse("4 or more");
  if (buckets.reach <= buckets.count / 2 || buckets.reach > kLongestReach) {
    reach.refuse(text("from {} to {}", buckets.count / 2 + 1, kLongestReach));
  }
  return buckets;
}

class T5 final : public Family {
 public:
  T5(const Config& config, const Defaults& defaults, bool scales_outputs)
      : Family(read_sizes(config, defaults)),
        buckets_(read_buckets(config)),
        epsilon_(static_cast<float>(config["layer_norm_epsilon"].real(1e-6))),
        scales_outputs_(scales_outputs) {
    constexpr std::string_view kGated = "gated-";
    const Config form = config["feed_forward_proj"];
    const std::string name = form.string(defaults.feed_forward);
    gated_ = config["is_gated_act"].flag(name.starts_with(kGated));
    const std::string implied =
        name == "gated-gelu" ? "gelu_new" : name.substr(name.starts_with(kGated) ? kGated.size() : 0);
    const Config stated = config["dense_act_fn"];
    activation_ = stated.present() ? read_activation(stated) : activation_named(implied, form);
  }

  // Whatever the config says, a head that is stored apart is used, and one that is not is tied.
  void sort_out(Weights& weights) const override {
    tie_tables(weights, {"shared", "encoder.embed_tokens", "decoder.embed_tokens", "lm_head"});
    weights.dismiss("shared");
    weights.dismiss("decoder.block.0.layer.1.EncDecAttention.relative_attention_bias");
  }

  ValueId encode(const Module& model, Stack& stack) override { return run(model["encoder"], stack); }

  ValueId decode(const Module& model, Stack& stack) override {
    Builder& b = model.builder();
    ValueId x = run(model["decoder"], stack);
    b.set_scope("head");
    if (scales_outputs_) x = b.op("Mul", {x, b.scalar(1 / std::sqrt(stack.width()), DType::kFloat32)});
    return model["lm_head"].linear(x, stack.sizes().vocabulary, false);
  }

 private:
  ValueId run(const Module& module, Stack& stack) {
    Builder& b = module.builder();
    module.begin_scope();
    ValueId x = module["embed_tokens"].embedding(stack.source(), stack.sizes().vocabulary, stack.width());
    const ValueId bias = bias_of(module, stack);
    for (int64_t index = 0; index < stack.sizes().layers; ++index) {
      const Module block = module["block"][index];
      block.begin_scope();
      int64_t steps = 0;
      const auto add_step = [&](std::string_view name, const auto& compute) {
        const Module step = block["layer"][steps++];
        x = b.op("Add", {compute(step[name], step["layer_norm"].rms_norm(x, epsilon_)), x});
      };
      add_step("SelfAttention",
               [&](const Module& m, ValueId y) { return stack.self_attention(m, kAttention, y, bias); });
      if (stack.decodes()) {
        add_step("EncDecAttention",
                 [&](const Module& m, ValueId y) { return stack.cross_attention(m, kAttention, y); });
      }
      add_step("DenseReluDense", [&](const Module& m, ValueId y) { return feed_forward(m, stack, y); });
    }
    module.begin_scope();
    return module["final_layer_norm"].rms_norm(x, epsilon_);
  }

  ValueId feed_forward(const Module& module, const Stack& stack, ValueId x) const {
    Builder& b = module.builder();
    const int64_t inner_width = stack.sizes().inner_width;
    ValueId inner = activate(b, module[gated_ ? "wi_0" : "wi"].linear(x, inner_width, false), activation_);
    if (gated_) inner = b.op("Mul", {inner, module["wi_1"].linear(x, inner_width, false)});
    return module["wo"].linear(inner, stack.width(), false);
  }

  // The first layer's serves all.
  ValueId bias_of(const Module& module, const Stack& stack) {
    Weight& bias = stack.decodes() ? decoder_bias_ : encoder_bias_;
    if (!bias.constant) {
      bias = distance_bias(module["block.0.layer.0.SelfAttention.relative_attention_bias"], stack.sizes().heads,
                           {buckets_.count, buckets_.reach, !stack.decodes()});
    }
    return module.builder().constant(bias.constant, bias.stored_name);
  }

  DistanceBuckets buckets_;
  float epsilon_;
  bool scales_outputs_;
  bool gated_;
  Activation activation_;
  Weight encoder_bias_;
  Weight decoder_bias_;
};

}  // namespace

// Before transformers 5, the outputs were scaled just where the head was tied.
std::unique_ptr<Family> t5(const Config& config) {
  return std::make_unique<T5>(config, Defaults{32128, 6, 8, 2048, "relu"},
                              config["scale_decoder_outputs"].flag(config["tie_word_embeddings"].flag(true)));
}

std::unique_ptr<Family> mt5(const Config& config) {
  return std::make_unique<T5>(config, Defaults{250112, 8, 6, 1024, "gated-gelu"}, false);
}

}  // namespace burnish::models::seq2seq
