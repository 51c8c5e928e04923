#pragma once

// Optimum's files for a model whose decoder is split in two.
#include <filesystem>
#include <span>
#include <string_view>
#include <vector>

#include "formats/onnx/writer.h"

namespace burnish {

constexpr std::string_view kEncoderFile = "encoder_model.onnx";
constexpr std::string_view kDecoderFile = "decoder_model.onnx";
constexpr std::string_view kDecoderWithPastFile = "decoder_with_past_model.onnx";
constexpr std::string_view kMergedDecoderFile = "decoder_model_merged.onnx";

/// Readies the lowered graphs of one folder for `write_onnx`: their equal weights become one, and with `merge` a pair
/// of decoders gets the merged one beside it. The first is then the one that every loader opens, whose data file all
/// of them share.
std::vector<OnnxOutput> with_shared_weights(std::vector<OnnxOutput> outputs, bool merge = true);

/// Writes the ONNX `files` again in another `folder`, under their own names, in that way. Returns all that it wrote.
std::vector<std::filesystem::path> rewrite_with_shared_weights(std::span<const std::filesystem::path> files,
                                                               const std::filesystem::path& folder,
                                                               const OnnxWriteOptions& options = {});

}  // namespace burnish
