#pragma once

// Image and audio files as the inputs of a model, which tells by its inputs' names what it takes.
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "workflow/calls/batch.h"
#include "workflow/media/preprocessor.h"

namespace burnish {

constexpr std::string_view kPixelValues = "pixel_values";
constexpr std::string_view kInputValues = "input_values";
constexpr std::string_view kInputFeatures = "input_features";

/// The one of those three that the model has; else null.
const Port* media_input(const Signature& signature);
std::optional<Medium> medium_of(const Signature& signature);

/// What a model that takes images and text, as CLIP does, takes of the text. For any other it has no inputs.
Signature text_beside_images(const Signature& signature);

/// The size that a model's pictures or clips usually have: from the settings in `folder`, which may be empty.
std::optional<int64_t> usual_media_length(const Signature& signature, const std::filesystem::path& folder);
/// For a probe that would have `tokens`: enough for a model's first windows, which are wider than a token.
int64_t media_probe_length(const Signature& signature, int64_t tokens);

/// Makes a file into one row of the model's `media_input`.
using MediaReader = std::function<Tensor(const std::filesystem::path& file)>;

/// By the settings in `folder`. Audio is cut after `most_seconds`, if any are given. Fails when the model does not take
/// the `medium`. The host must outlive the result.
MediaReader media_reader(Host& host, const Signature& signature, const std::filesystem::path& folder, Medium medium,
                         std::optional<int64_t> most_seconds = std::nullopt);

/// The rows as a batch, with a mask where a model of audio needs one. Smaller ones end in zeros.
Batch media_batch(const Signature& signature, std::span<const Tensor> rows);

/// Tensors of one type and rank, joined along their first axis. Each ends in zeros where another is larger.
Tensor stacked(std::span<const Tensor> parts);

}  // namespace burnish
