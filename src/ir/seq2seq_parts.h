#pragma once

// The parts of an encoder-decoder, named as Optimum names their files, and the values that pass between them.
#include <array>
#include <string_view>

namespace burnish {

constexpr const char* kEncoderPart = "encoder_model";
/// Runs the first positions, and gives the keys and values of the encoder's result beside its own.
constexpr const char* kDecoderPart = "decoder_model";
constexpr const char* kCachedDecoderPart = "decoder_with_past_model";

/// In the order in which a model lists those that it has.
constexpr auto kSeq2SeqParts = std::to_array<std::string_view>({kEncoderPart, kDecoderPart, kCachedDecoderPart});

/// Both decoders in one ONNX file, which is not a part.
constexpr const char* kMergedDecoder = "decoder_model_merged";

constexpr const char* kEncoderStates = "encoder_hidden_states";
constexpr const char* kEncoderMask = "encoder_attention_mask";

constexpr const char* kEncoderAxis = "encoder_sequence_length";
constexpr const char* kDecoderAxis = "decoder_sequence_length";
constexpr const char* kDecoderPastAxis = "past_decoder_sequence_length";

}  // namespace burnish
