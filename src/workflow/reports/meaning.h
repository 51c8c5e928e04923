#pragma once

// What a loss means in the user's terms. Each part is absent where it does not apply.
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace burnish {

struct Flip {
  /// Its place among the samples, from 1.
  int64_t sample = 0;
  std::string text;
  /// The text is the user's: it is shown on the terminal, and never stored.
  bool is_private = false;
  std::string before;
  std::string after;
};

struct Flips {
  int64_t count = 0;
  /// How many labels were compared.
  int64_t of = 0;
  std::vector<Flip> examples;
};

struct Neighbours {
  /// The mean share of each query's ten best that are still its ten best.
  double kept = 0;
  int64_t queries = 0;
  /// How many each query chooses among.
  int64_t among = 0;
};

struct TaskAccuracy {
  double before = 0;
  double after = 0;
  int64_t of = 0;
};

/// Of a language model, on whole texts.
struct NextTokens {
  double perplexity_before = 0;
  double perplexity_after = 0;
  /// The share of positions at which the likeliest token is the baseline's.
  double top1_agreement = 0;
  int64_t tokens = 0;
};

/// The start of the greedy answers to a built-in prompt.
struct AnswerPair {
  std::string prompt;
  std::string before;
  std::string after;
};

struct LossMeaning {
  std::optional<Flips> flips;
  std::optional<Neighbours> neighbours;
  std::optional<TaskAccuracy> accuracy;
  std::optional<NextTokens> next_tokens;
  std::vector<AnswerPair> answers;
};

}  // namespace burnish
