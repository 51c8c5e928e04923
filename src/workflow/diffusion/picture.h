#pragma once

// Making a picture with a diffusers pipeline, whatever runs its parts.
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "runtime/runner.h"
#include "workflow/host/host.h"

namespace burnish {

/// What is left out, empty or zero is the pipeline's own.
struct PictureRequest {
  std::string prompt;
  std::optional<std::string> negative_prompt;
  uint64_t seed = 0;
  int64_t steps = 0;
  std::optional<double> guidance;
  /// In pixels.
  int64_t height = 0;
  int64_t width = 0;
  /// "ddim", "euler" or "euler-ancestral".
  std::string scheduler;
};

struct Picture {
  /// With nothing left out but the negative prompt, so that it gives this picture again.
  PictureRequest request;
  /// [3, height, width] in float32, as the decoder gave it: about -1 to 1.
  Tensor pixels;
};

/// By names such as "unet". Each runner is released before the next is asked for, so one part is in memory at a time.
using PartOpener = std::function<std::unique_ptr<Runner>(const std::string& part)>;

/// `folder` has the pipeline's configs and tokenizers, as a checkpoint or in Optimum's layout, and `signatures` are the
/// parts' own, which may fix sizes. Fails, naming the part, on a value that is not finite.
Picture make_picture(Host& host, const std::filesystem::path& folder,
                     const std::map<std::string, Signature>& signatures, const PartOpener& open,
                     const PictureRequest& request, const std::function<void(double done)>& on_progress = {});

/// The picture that `optimize` stores for `verify`, with its request.
constexpr const char* kPictureFile = "picture.npz";
void write_picture_probe(const Picture& picture, const std::filesystem::path& path);
Picture read_picture_probe(const std::filesystem::path& path);

/// As for any tensor output. Infinite where `actual` is not finite, or is of another size.
double picture_loss(const Picture& expected, const Picture& actual);

}  // namespace burnish
