#include "models/media/pixels.h"

#include <limits>

#include "models/axes.h"
#include "models/media/layers.h"

namespace burnish::models {
namespace {

// Keeps the number of patches far from overflow.
constexpr int64_t kLongestSide = 1 << 20;

Sides read_sides(const Config& setting, int64_t fallback) {
  const std::vector<Config> sides = setting.is_list() ? setting.items() : std::vector(2, setting);
  if (sides.size() != 2 || sides[0].size(fallback) > kLongestSide || sides[1].size(fallback) > kLongestSide) {
    setting.refuse(text("one size or two, of at most {}", kLongestSide));
  }
  return {sides[0].size(fallback), sides[1].size(fallback)};
}

}  // namespace

ValueId pixel_input(Builder& b, int64_t channels, std::optional<Sides> size) {
  const Dim height = size ? Dim((*size)[0]) : Dim::symbol("height");
  const Dim width = size ? Dim((*size)[1]) : Dim::symbol("width");
  return b.input("pixel_values", {DType::kFloat32, Shape{Dim::symbol(kBatchAxis), channels, height, width}});
}

PatchConfig read_patch_config(const Config& config, int64_t default_patch) {
  const PatchConfig patches{.channels = config["num_channels"].size(3),
                            .image = read_sides(config["image_size"], 224),
                            .patch = read_sides(config["patch_size"], default_patch)};
  if (patches.tokens() == 1) config["patch_size"].refuse("a size that fits in image_size");
  return patches;
}

ValueId patch_tokens(const Module& projection, const PatchConfig& config, ValueId pixels, const Weight& class_token,
                     bool bias) {
  Builder& b = projection.builder();
  projection.begin_scope();
  const int64_t width = class_token.constant->shape().count();
  const Integers patch(config.patch.begin(), config.patch.end());
  const ValueId weight = projection["weight"].parameter({width, config.channels, patch[0], patch[1]});
  const ValueId patches = b.op("Conv", {pixels, weight, bias ? projection["bias"].parameter({width}) : ValueId::kNone},
                               {{"kernel_shape", patch}, {"strides", patch}});
  const ValueId token = b.constant(Constant::reshaped(class_token.constant, {1, 1, width}), class_token.stored_name);
  const ValueId rows = b.op("Concat", {b.op("Shape", {pixels}, {{"end", 1}}), b.integers({1, 1})}, {{"axis", 0}});
  return b.op("Concat", {b.op("Expand", {token, rows}), pixels_to_rows(b, patches)}, {{"axis", 1}});
}

ValueId mean_of_patches(Builder& b, ValueId tokens) {
  const ValueId patches = slice(b, tokens, 1, 1, std::numeric_limits<int64_t>::max());
  return b.op("ReduceMean", {patches, b.integers({1})}, {{"keepdims", 0}});
}

}  // namespace burnish::models
