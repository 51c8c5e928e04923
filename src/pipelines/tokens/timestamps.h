#pragma once

// Whisper's segments: a time, text, and a time. They say where the next window of a long recording starts.
#include <cstdint>
#include <optional>
#include <span>

#include "pipelines/tokens/rules.h"

namespace burnish {

/// Bans what cannot follow `written`: times come in pairs and in order, and win when they are likelier together than
/// any other token. The tokens of text are those below `end_of_text`.
void keep_segments_whole(const Timestamps& times, int64_t end_of_text, std::span<const int64_t> written,
                         std::span<float> scores);

struct WholeSegments {
  /// The tokens that they take.
  int64_t length = 0;
  /// The time at which they end, in steps, where the window cut off the segment after them.
  std::optional<int64_t> end;
};

/// `written` is a window's tokens, without the stop token.
WholeSegments whole_segments(const Timestamps& times, std::span<const int64_t> written);

}  // namespace burnish
