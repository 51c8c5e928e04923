#pragma once

// How the next token is chosen, and when a row ends. Each rule means what transformers' of that name does.
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace burnish {

using TokenIds = std::vector<int64_t>;

struct TokenSampling {
  /// Zero takes the best token.
  double temperature = 0;
  /// Zero keeps all.
  int64_t top_k = 0;
  double top_p = 1;
  uint64_t seed = 0;
};

/// Whisper's tokens for times, which bracket each segment of its text.
struct Timestamps {
  /// That of a window's start. The token before it asks for none, and all after it are later times.
  int64_t first = 0;
  /// How many steps after the start the first segment may begin.
  std::optional<int64_t> longest_wait;
};

struct TokenRules {
  int64_t max_new_tokens = 1;
  /// Before so many new tokens, or so many with the decoder's prompt, no stop token is chosen.
  int64_t min_new_tokens = 0;
  int64_t min_length = 0;
  TokenIds stop_ids;
  /// After a prompt of one token, and as the last of `max_new_tokens`.
  TokenIds forced_first;
  TokenIds forced_last;
  double repetition_penalty = 1;
  int64_t no_repeat_ngram_size = 0;
  int64_t encoder_no_repeat_ngram_size = 0;
  std::vector<TokenIds> bad_words;
  TokenIds suppressed;
  TokenIds suppressed_first;
  std::optional<Timestamps> timestamps;
  TokenSampling sampling;
};

enum class Ending : uint8_t { kNone, kStopToken, kStopped, kLength, kContext };

/// One text as it grows.
struct TokenRow {
  /// The decoder's prompt, and then the new tokens.
  TokenIds ids;
  int64_t prompt_length = 0;
  /// What an encoder is given.
  TokenIds source;
  /// Rows of one number draw alike.
  uint64_t number = 0;
  Ending ending = Ending::kNone;

  bool ended() const { return ending != Ending::kNone; }
  std::span<const int64_t> new_ids() const { return std::span(ids).subspan(prompt_length); }
};

}  // namespace burnish
