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

struct LossMeaning {
  std::optional<Flips> flips;
  std::optional<Neighbours> neighbours;
  std::optional<TaskAccuracy> accuracy;
};

}  // namespace burnish
