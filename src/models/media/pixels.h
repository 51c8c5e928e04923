#pragma once

// How pictures enter a model.
#include <array>
#include <cstdint>
#include <optional>

#include "models/module.h"

namespace burnish::models {

/// A height and a width.
using Sides = std::array<int64_t, 2>;

/// Adds the input pixel_values. Without `size`, it takes any height and width.
ValueId pixel_input(Builder& b, int64_t channels, std::optional<Sides> size = std::nullopt);

struct PatchConfig {
  int64_t channels;
  Sides image;
  Sides patch;

  Sides grid() const { return {image[0] / patch[0], image[1] / patch[1]}; }
  /// With the class token.
  int64_t tokens() const { return grid()[0] * grid()[1] + 1; }
};

PatchConfig read_patch_config(const Config& config, int64_t default_patch);

/// [B, 1 + patches, D]: `class_token`, which has D elements, and then the projection of each patch.
ValueId patch_tokens(const Module& projection, const PatchConfig& config, ValueId pixels, const Weight& class_token,
                     bool bias = true);

/// Of the tokens after the first.
ValueId mean_of_patches(Builder& b, ValueId tokens);

}  // namespace burnish::models
