#pragma once

#include <array>
#include <cstdint>
#include <filesystem>

#include "workflow/host/host.h"

namespace burnish {

/// transformers' image processors of ViT, BiT (which DINOv2 uses), CLIP and ConvNeXt (which ResNet uses), on pillow.
class ImageProcessor {
 public:
  struct Size {
    int64_t height = 0;
    int64_t width = 0;
  };

  /// By the folder's preprocessor_config.json or processor_config.json. Fails when it has neither.
  explicit ImageProcessor(const std::filesystem::path& folder);

  /// Of the result for a square picture. Zero where that keeps its own.
  Size usual_size() const { return crop_.height > 0 ? crop_ : resize_; }

  /// A file's pixel_values, [1, channels, height, width]. One channel is the picture's brightness.
  Tensor read(Host& host, const std::filesystem::path& file, bool one_channel = false) const;

 private:
  Tensor resized(Host& host, const Tensor& image) const;

  /// Each is zero for a step that is left out.
  Size resize_;
  Size crop_;
  /// Only the shorter side gets the size to resize to.
  bool keeps_aspect_ = false;
  int64_t filter_ = 0;
  /// For each channel, what each byte becomes.
  std::array<std::array<float, 256>, 3> levels_{};
};

}  // namespace burnish
