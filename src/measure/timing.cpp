#include "measure/timing.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "base/error.h"
#include "base/interrupt.h"

namespace burnish {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr int kLeastRounds = 5;
constexpr int kMostRounds = 11;
// After the least number of rounds, for each contender.
constexpr Seconds kBudget{1.0};
constexpr Seconds kTurn{0.04};
constexpr int kMostRepeats = 32;
// Two copies of one program differ by about this much, through the placement of their memory alone.
constexpr double kLeastGain = 0.02;

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

double median_deviation(std::vector<double> values) {
  const double middle = median(values);
  for (double& value : values) value = std::abs(value - middle);
  return median(std::move(values));
}

// Warms the contender up, and returns how many calls fill a turn.
int calibrate(const Contender& contender) {
  const double call = std::ranges::min(contender(2));
  return static_cast<int>(std::clamp<double>(kTurn.count() / std::max(call, 1e-9), 1, kMostRepeats));
}

}  // namespace

double Timing::seconds() const { return median(rounds); }

double Timing::spread() const { return median_deviation(rounds) / seconds(); }

std::vector<Timing> time_in_turns(std::span<const Contender> contenders, FunctionRef<void(double)> on_round) {
  const size_t count = contenders.size();
  std::vector<Timing> timings(count);
  std::vector<int> repeats(count);
  const auto start = std::chrono::steady_clock::now();
  for (int round = 0; round < kMostRounds && count > 0; ++round) {
    const double spent = (std::chrono::steady_clock::now() - start) / (kBudget * count);
    if (round >= kLeastRounds && spent >= 1) break;
    on_round(std::max(1.0 * round / kMostRounds, std::min(spent, 1.0 * round / kLeastRounds)));
    for (size_t turn = 0; turn < count; ++turn) {
      // Every other round runs backwards, so that nobody always follows the same contender.
      const size_t index = round % 2 == 0 ? turn : count - 1 - turn;
      if (!timings[index].failure.empty()) continue;
      check_interrupt();
      try {
        if (round == 0) repeats[index] = calibrate(contenders[index]);
        timings[index].rounds.push_back(median(contenders[index](repeats[index])));
      } catch (const Error& error) {
        timings[index] = {.failure = error.what()};
      }
    }
  }
  return timings;
}

bool clearly_faster(const Timing& challenger, const Timing& holder) {
  std::vector<double> gains;
  for (size_t round = 0; round < std::min(challenger.rounds.size(), holder.rounds.size()); ++round) {
    gains.push_back(std::log(holder.rounds[round] / challenger.rounds[round]));
  }
  if (gains.empty()) return false;  // One of them was not timed.
  // The standard error of a median is 1.86 median deviations over the root of the count; this is two of those.
  const double noise = 2 * 1.86 * median_deviation(gains) / std::sqrt(gains.size());
  return median(gains) > std::max(noise, kLeastGain) && challenger.seconds() < holder.seconds();
}

std::optional<size_t> pick_winner(std::span<const Timing> timings) {
  const bool has_holder = !timings.empty() && !timings[0].rounds.empty();
  std::optional<size_t> winner;
  for (size_t index = 0; index < timings.size(); ++index) {
    const Timing& timing = timings[index];
    if (timing.rounds.empty() || (index > 0 && has_holder && !clearly_faster(timing, timings[0]))) continue;
    if (!winner || timing.seconds() < timings[*winner].seconds()) winner = index;
  }
  return winner;
}

}  // namespace burnish
