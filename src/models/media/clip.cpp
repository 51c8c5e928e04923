// CLIP, and each of its two encoders alone.
#include <cmath>

#include "models/axes.h"
#include "models/media/clip_text.h"
#include "models/media/families.h"
#include "models/media/pixels.h"

namespace burnish::models {
namespace {

constexpr int64_t kUsualProjection = 512;

struct VisionConfig {
  EncoderConfig encoder;
  PatchConfig patches;
};

VisionConfig read_vision_config(const Config& config) {
  return {read_layer_config(config, {.layer_norm_eps = 1e-5F}, "quick_gelu"), read_patch_config(config, 32)};
}

// The older spelling replaces the newer one whole.
Config section(const Config& config, std::string_view name) {
  return config[text("{}_dict", name)].otherwise(config[name]);
}

ValueId encode_pixels(const Module& model, const VisionConfig& config, ValueId pixels) {
  Builder& b = model.builder();
  const auto& [encoder, patches] = config;
  const Module embeddings = model["embeddings"];
  ValueId x = patch_tokens(embeddings["patch_embedding"], patches, pixels,
                           embeddings["class_embedding"].stored({encoder.hidden_size}), /*bias=*/false);
  x = b.op("Add", {x, embeddings["position_embedding.weight"].parameter({patches.tokens(), encoder.hidden_size})});
  embeddings["position_ids"].dismiss();
  x = model["pre_layrnorm"].layer_norm(x, encoder.layer_norm_eps);  // So spelled in every checkpoint.
  x = pre_norm_layers(model["encoder.layers"], encoder, clip_layer(/*causal=*/false), x).back();
  b.set_scope("head");
  return x;
}

ValueId pool_pixels(const Module& model, const VisionConfig& config, ValueId hidden) {
  return model["post_layernorm"].layer_norm(model.builder().select(hidden, 1, 0), config.encoder.layer_norm_eps);
}

ValueId unit_embedding(const Module& projection, ValueId pooled, int64_t width) {
  Builder& b = projection.builder();
  projection.begin_scope();
  const ValueId x = projection.linear(pooled, width, /*bias=*/false);
  return b.op("Div", {x, b.op("ReduceL2", {x, b.integers({1})})});
}

void compare_images_with_texts(const Module& model, const Config& config, const VisionConfig& vision) {
  Builder& b = model.builder();
  const ClipTextConfig words = read_clip_text_config(section(config, "text_config"), /*has_projection=*/false);
  const ValueId ids = clip_input_ids(b, words.encoder, "text_batch_size");
  const ValueId pixels = pixel_input(b, vision.patches.channels, vision.patches.image);
  const ValueId mask = b.input("attention_mask", b.type(ids));

  const int64_t width = config["projection_dim"].size(kUsualProjection);
  const ValueId seen = pool_pixels(model["vision_model"], vision, encode_pixels(model["vision_model"], vision, pixels));
  const ValueId images = unit_embedding(model["visual_projection"], seen, width);
  const ValueId read = encode_clip_text(model[kClipTextPrefix], words, ids, mask).pooled;
  const ValueId texts = unit_embedding(model["text_projection"], read, width);

  b.set_scope("head");
  const auto transposed = [&](ValueId x) { return b.op("Transpose", {x}, {{"perm", Integers{1, 0}}}); };
  const double scale = std::exp(model["logit_scale"].stored({}).constant->materialize().real_at(0));
  const ValueId logits = b.op("Mul", {b.op("MatMul", {images, transposed(texts)}), b.scalar(scale, DType::kFloat32)});
  b.output("logits_per_image", logits);
  b.output("logits_per_text", transposed(logits));
  b.output("text_embeds", texts);
  b.output("image_embeds", images);
}

int64_t check_text(const Config& config) {
  return read_clip_text_config(config, /*has_projection=*/false).encoder.max_position_embeddings;
}

int64_t check_whole(const Config& config) {
  read_vision_config(section(config, "vision_config"));
  return check_text(section(config, "text_config"));
}

Model build_whole(const Checkpoint& checkpoint) {
  const VisionConfig vision = read_vision_config(section(checkpoint.config, "vision_config"));
  Weights weights = checkpoint.weights("clip");
  const Task task = choose_media_task(
      checkpoint, weights,
      {{Task::kZeroShotImageClassification, "logit_scale"}, {Task::kImageClassification, "classifier.weight"}});
  Builder b;
  const Module model(b, weights);
  if (task != Task::kImageClassification) {
    compare_images_with_texts(model, checkpoint.config, vision);
    return finish_model(b, task, weights, {"text_model.embeddings.position_ids"});
  }
  const ValueId pixels = pixel_input(b, vision.patches.channels, vision.patches.image);
  const ValueId summary = mean_of_patches(b, encode_pixels(model["vision_model"], vision, pixels));
  b.output("logits", model["classifier"].linear(summary, label_count(checkpoint.config)));
  return finish_model(b, task, weights, {"vision_model.post_layernorm"});
}

Model build_text(const Checkpoint& checkpoint) {
  Weights weights = checkpoint.weights(kClipTextPrefix);
  const Task task = choose_media_task(checkpoint, weights, {});
  const ClipTextConfig config = read_clip_text_config(checkpoint.config, weights.has("text_projection.weight"));
  return {.parts = {{.graph = build_clip_text(std::move(weights), config)}}, .metadata = {{"task", to_string(task)}}};
}

Model build_vision(const Checkpoint& checkpoint) {
  const VisionConfig vision = read_vision_config(checkpoint.config);
  Weights weights = checkpoint.weights("vision_model");
  const Task task = choose_media_task(checkpoint, weights, {});
  Builder b;
  const Module model(b, weights);
  const ValueId hidden = encode_pixels(model, vision, pixel_input(b, vision.patches.channels, vision.patches.image));
  const ValueId pooled = pool_pixels(model, vision, hidden);
  const bool projects = weights.has("visual_projection.weight");
  if (projects) {
    const int64_t width = checkpoint.config["projection_dim"].size(kUsualProjection);
    b.output("image_embeds", model["visual_projection"].linear(pooled, width, /*bias=*/false));
  }
  b.output("last_hidden_state", hidden);
  if (!projects) b.output("pooler_output", pooled);
  return finish_model(b, task, weights, {});
}

}  // namespace

Architecture clip() { return {"clip", "CLIPTokenizer", check_whole, build_whole}; }
Architecture clip_text_model() { return {"clip_text_model", "CLIPTokenizer", check_text, build_text}; }
Architecture clip_vision_model() { return {"clip_vision_model", "", check_config<read_vision_config>, build_vision}; }

}  // namespace burnish::models
