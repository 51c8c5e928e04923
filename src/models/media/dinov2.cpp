#include "base/arithmetic.h"
#include "models/media/families.h"
#include "models/media/layers.h"
#include "models/media/pixels.h"

namespace burnish::models {
namespace {

constexpr double kLargestRatio = 100;

struct DinoConfig {
  EncoderConfig encoder;
  PatchConfig patches;
  PreNormLayer layer;
};

DinoConfig read_config(const Config& config) {
  const bool gated = config["use_swiglu_ffn"].flag(false);
  DinoConfig dino{.encoder = read_layer_config(config, {.layer_norm_eps = 1e-6F}),
                  .patches = read_patch_config(config, 14),
                  .layer = {.attention_norm = "norm1",
                            .mlp_norm = "norm2",
                            .expand = gated ? "mlp.weights_in" : "mlp.fc1",
                            .contract = gated ? "mlp.weights_out" : "mlp.fc2",
                            .attention_scale = "layer_scale1.lambda1",
                            .mlp_scale = "layer_scale2.lambda1",
                            .qkv_bias = config["qkv_bias"].flag(true),
                            .gated = gated}};
  if (dino.patches.grid()[0] != dino.patches.grid()[1]) config["image_size"].refuse("a square of patches");
  const double ratio = config["mlp_ratio"].real(4);
  if (ratio <= 0 || ratio > kLargestRatio)
    config["mlp_ratio"].refuse(text("a positive number up to {}", kLargestRatio));
  const auto inner = static_cast<int64_t>(static_cast<double>(dino.encoder.hidden_size) * ratio);
  dino.encoder.intermediate_size = gated ? round_up(inner * 2 / 3, 8) : inner;
  if (gated) dino.encoder.hidden_act = Activation::kSilu;
  return dino;
}

// Rows of a table [1, rows, D] from `first` on, transposed into `shape`, which has D first.
ConstantPtr columns_from(const Weight& table, int64_t first, const Extents& shape) {
  const int64_t width = table.constant->shape().back();
  const auto transpose = [=](std::span<const Tensor> sources, const TensorView& result) {
    const std::span<const float> from = sources[0].elements<float>().subspan(first * width);
    const std::span<float> to = result.elements<float>();
    const int64_t rows = std::ssize(to) / width;
    for (int64_t index = 0; index < std::ssize(to); ++index) to[index] = from[index % rows * width + index / rows];
  };
  return Constant::computed(DType::kFloat32, shape, {table.constant}, transpose);
}

// The patches' positions are a picture of their own, which is stretched over the patches of the input.
ValueId positions(const Module& embeddings, const PatchConfig& config, int64_t width, ValueId pixels) {
  Builder& b = embeddings.builder();
  embeddings.begin_scope();
  const Weight table = embeddings["position_embeddings"].stored({1, config.tokens(), width});
  const ValueId first = b.constant(columns_from(table, 0, {1, 1, width}), table.stored_name + ".class");
  const ValueId others =
      b.constant(columns_from(table, 1, {1, width, config.grid()[0], config.grid()[1]}), table.stored_name);
  const ValueId grid =
      b.op("Div", {b.op("Shape", {pixels}, {{"start", 2}}), b.integers({config.patch[0], config.patch[1]})});
  const ValueId shape = b.op("Concat", {b.integers({1, width}), grid}, {{"axis", 0}});
  const ValueId stretched = b.op("Resize", {others, ValueId::kNone, ValueId::kNone, shape}, {{"mode", "cubic"}});
  return b.op("Concat", {first, pixels_to_rows(b, stretched)}, {{"axis", 1}});
}

Model build(const Checkpoint& checkpoint) {
  const auto [encoder, patches, layer] = read_config(checkpoint.config);
  Weights weights = checkpoint.weights("dinov2");
  const Task task = choose_media_task(checkpoint, weights, {{Task::kImageClassification, "classifier.weight"}});
  Builder b;
  const Module model(b, weights);
  const Module embeddings = model["embeddings"];

  const ValueId pixels = pixel_input(b, patches.channels);
  ValueId x = patch_tokens(embeddings["patch_embeddings.projection"], patches, pixels,
                           embeddings["cls_token"].stored({1, 1, encoder.hidden_size}));
  x = b.op("Add", {x, positions(embeddings, patches, encoder.hidden_size, pixels)});
  x = pre_norm_layers(model["encoder.layer"], encoder, layer, x).back();
  b.set_scope("head");
  x = model["layernorm"].layer_norm(x, encoder.layer_norm_eps);
  if (task == Task::kFeatureExtraction) {
    b.output("last_hidden_state", x);
  } else {
    const ValueId summary = b.op("Concat", {b.select(x, 1, 0), mean_of_patches(b, x)}, {{"axis", 1}});
    b.output("logits", model["classifier"].linear(summary, label_count(checkpoint.config)));
  }
  return finish_model(b, task, weights, {"classifier", "embeddings.mask_token"});
}

}  // namespace

Architecture dinov2() { return {"dinov2", "", check_config<read_config>, build}; }

}  // namespace burnish::models
