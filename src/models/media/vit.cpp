#include "models/media/families.h"
#include "models/media/layers.h"
#include "models/media/pixels.h"

namespace burnish::models {
namespace {

struct VitConfig {
  EncoderConfig encoder;
  PatchConfig patches;
  PreNormLayer layer;
};

VitConfig read_config(const Config& config) {
  const VitConfig vit{.encoder = read_layer_config(config, {}),
                      .patches = read_patch_config(config, 16),
                      .layer = {.qkv_bias = config["qkv_bias"].flag(true)}};
  const int64_t head_size = vit.encoder.hidden_size / vit.encoder.num_attention_heads;
  if (config["head_dim"].size(head_size) != head_size) config["head_dim"].refuse("hidden_size / num_attention_heads");
  return vit;
}

Model build(const Checkpoint& checkpoint) {
  const auto [encoder, patches, layer] = read_config(checkpoint.config);
  Weights weights = checkpoint.weights("vit");
  const Task task = choose_media_task(checkpoint, weights, {{Task::kImageClassification, "classifier.weight"}});
  Builder b;
  const Module model(b, weights);
  const Module embeddings = model["embeddings"];
  const int64_t width = encoder.hidden_size;

  const ValueId pixels = pixel_input(b, patches.channels, patches.image);
  ValueId x = patch_tokens(embeddings["patch_embeddings.projection"], patches, pixels,
                           embeddings["cls_token"].stored({1, 1, width}));
  x = b.op("Add", {x, embeddings["position_embeddings"].parameter({1, patches.tokens(), width})});
  x = pre_norm_layers(model["encoder.layer"], encoder, layer, x).back();
  b.set_scope("head");
  x = model["layernorm"].layer_norm(x, encoder.layer_norm_eps);
  if (task == Task::kFeatureExtraction) {
    b.output("last_hidden_state", x);
  } else {
    b.output("logits", model["classifier"].linear(b.select(x, 1, 0), label_count(checkpoint.config)));
  }
  return finish_model(b, task, weights, {"pooler", "classifier", "decoder", "embeddings.mask_token"});
}

}  // namespace

Architecture vit() { return {"vit", "", check_config<read_config>, build}; }

}  // namespace burnish::models
