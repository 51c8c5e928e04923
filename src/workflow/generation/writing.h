#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "pipelines/tokens/loop.h"
#include "workflow/generation/text_stream.h"

namespace burnish {

/// "stop_token", "stop_string", "length" or "context".
std::string to_string(Ending ending);

/// A loop under way, with its texts and its time.
class Writing {
 public:
  struct Pace {
    /// Up to the first token, and after it. Only the loop's own work counts.
    double prompt_seconds = 0;
    double decoding_seconds = 0;
    int64_t decoded_tokens = 0;

    std::optional<double> tokens_per_second() const;
  };

  /// `texts` has one for each row, or none.
  Writing(std::unique_ptr<TokenLoop> loop, std::vector<TextStream> texts, const TokenRules& rules,
          std::vector<std::string> warnings);

  Writing(Writing&&) = default;
  Writing& operator=(Writing&&) = default;

  /// As a loop's.
  bool step();

  const TokenLoop& loop() const { return *loop_; }
  /// A row's text so far.
  std::string_view shown(size_t row) const { return texts_.at(row).shown(); }
  const Pace& pace() const { return pace_; }
  /// Absent unless it samples.
  std::optional<uint64_t> seed() const { return seed_; }
  /// Those since the last call.
  std::vector<std::string> take_warnings() { return std::exchange(warnings_, {}); }

 private:
  /// Gives the number of its new tokens.
  int64_t follow(size_t index);

  std::unique_ptr<TokenLoop> loop_;
  std::vector<TextStream> texts_;
  TokenIds stop_ids_;
  std::optional<uint64_t> seed_;
  std::vector<std::string> warnings_;
  /// How many of each row's new tokens were followed, and whether its end was.
  std::vector<std::pair<size_t, bool>> followed_;
  bool has_tokens_ = false;
  Pace pace_;
};

}  // namespace burnish
