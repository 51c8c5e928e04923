#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/function_ref.h"

namespace burnish {

/// Makes `repeats` calls, and returns the seconds that each took once its threads have stopped spinning.
using Contender = std::function<std::vector<double>(int repeats)>;

struct Timing {
  /// The seconds of a typical call in each round. Empty when the contender failed.
  std::vector<double> rounds;
  std::string failure;

  /// The median round.
  double seconds() const;
  /// The median distance of a round from `seconds`, as a share of it.
  double spread() const;
};

/// Gives the contenders short turns, round after round, so that whatever else the machine does slows them all alike.
/// One that fails with an Error drops out. `on_round` is told the share of the work that is done.
std::vector<Timing> time_in_turns(std::span<const Contender> contenders, FunctionRef<void(double done)> on_round);

/// Whether the challenger is faster by more than the noise between the rounds that they ran together.
bool clearly_faster(const Timing& challenger, const Timing& holder);

/// The fastest of those that are clearly faster than the first, else the first: the first wins ties. Where the first
/// has no rounds, the fastest of the rest.
std::optional<size_t> pick_winner(std::span<const Timing> timings);

}  // namespace burnish
