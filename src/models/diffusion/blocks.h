#pragma once

// The blocks that a UNet and a VAE share.
#include <cstdint>
#include <string_view>

#include "models/attend.h"

namespace burnish::models {

/// What diffusers gives the GroupNorms that no setting reaches.
constexpr float kFixedEpsilon = 1e-6F;

/// [B, C, H, W], and the vector [H, W]. That is worked out from the model's input, because an activation whose shape
/// is read could neither be fused away nor change its layout.
struct FeatureMap {
  ValueId values;
  ValueId size;
};

/// Adds a graph's input of this kind.
FeatureMap feature_map_input(Builder& b, const std::string& name, int64_t channels, std::string_view axis_prefix);

/// A float32 input of the shape [batch_size, ...].
ValueId batch_input(Builder& b, const std::string& name, const Shape& shape);

struct ResnetConfig {
  int64_t groups = 32;
  float epsilon = kFixedEpsilon;
  Activation activation = Activation::kSilu;
  /// Divides the result.
  double output_scale = 1;
};

/// `time` is a UNet's time embedding, [B, T].
ValueId resnet(const Module& block, const ResnetConfig& config, ValueId x, int64_t width,
               ValueId time = ValueId::kNone);

/// Halves the size with a strided convolution. `padding`, 0 or 1, is that of the top and left; the others have 1.
FeatureMap downsample(const Module& level, FeatureMap map, int64_t padding);

/// Repeats the nearest pixel, to `shape` or else to twice the size, and convolves.
ValueId upsample(const Module& level, ValueId x, ValueId shape = ValueId::kNone);

/// The inverse of `pixels_to_rows`.
ValueId rows_to_pixels(Builder& b, ValueId rows, ValueId size);

}  // namespace burnish::models
