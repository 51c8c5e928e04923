#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "pipelines/tokens/config.h"
#include "workflow/calls/text_format.h"
#include "workflow/generation/writing.h"
#include "workflow/media/audio.h"
#include "workflow/sessions/session.h"

namespace burnish {

/// Whether it is, or is a part of, a Stable Diffusion pipeline.
bool makes_pictures(const Source& source, const std::string& task);

/// What generation runs: a decoder, or an encoder and then its decoders. Where `source` has several parts and is no
/// encoder-decoder, or a part is named, it is `open_session` alone, and fails as that does.
std::vector<Session> open_generating_parts(Host& host, const Source& source, const SessionOptions& options);

/// What is wanted of a writing besides its ids.
enum class TextOutput : uint8_t { kNone, kContinuation, kReply };

/// A model that writes tokens, with its settings. One thread at a time may start a writing, and any number of those may
/// be under way. The host and the parts must outlive this, and this its writings.
class Generator {
 public:
  /// Fails, saying what it is instead, when the model does not write tokens.
  Generator(Host& host, Source source, std::span<const Session> parts);

  const TokenModel& model() const { return model_; }
  const GenerationConfig& config() const { return config_; }
  bool takes_speech() const;

  /// Read on first use, since ids need none.
  const TextFormat& format();
  /// An audio file's samples, at the model's rate.
  Tensor read_recording(const std::filesystem::path& file);

  Writing continue_prompts(std::vector<TokenIds> prompts, const GenerationOptions& options, TextOutput output,
                           PromptCache* cache = nullptr);
  /// Each recording is samples [N] at the model's rate, or features [bins, frames].
  Writing transcribe(std::span<const Tensor> recordings, const GenerationOptions& options, TextOutput output);

 private:
  const LogMel& log_mel();
  Tensor features_of(const Tensor& recording);
  Writing begin(std::unique_ptr<TokenLoop> loop, const TokenRules& rules, const GenerationOptions& options,
                TextOutput output);

  Host* host_;
  Source source_;
  GenerationConfig config_;
  TokenModel model_;
  std::optional<TextFormat> format_;
  std::optional<LogMel> log_mel_;
};

}  // namespace burnish
