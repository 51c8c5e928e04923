#include "measure/tuner.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <ranges>

#include "base/interrupt.h"
#include "measure/comparison.h"
#include "measure/noise_floor.h"

namespace burnish {
namespace {

constexpr double kLeastGain = 0.004;
constexpr int kRematches = 5;

class Tuner {
 public:
  Tuner(const EngineRunner& engine, std::span<const NamedTensor> inputs, std::span<const std::string> outputs)
      : engine_(engine), tuning_(engine.tuning()), inputs_(inputs), outputs_(outputs) {}

  TuningResult run(FunctionRef<void(double)> on_progress) {
    const auto choices = tuning_.survey([&] { call(); });
    const auto set_all = [&](const Tuning::Winners& winners) {
      for (const auto& [key, variant] : winners) tuning_.set_winner(key, variant);
    };
    Tuning::Winners usual;
    for (const auto& [key, choice] : choices) usual[key] = choice.usual;
    set_all(usual);
    expected_ = call();
    for (const auto& [key, choice] : choices) {
      const std::string winner = best_of(key, choice);
      tuning_.set_winner(key, winner);
      result_.changed += winner != choice.usual ? 1 : 0;
      on_progress(++result_.uses / static_cast<double>(choices.size()));
    }
    const Tuning::Winners tuned = tuning_.winners();
    result_.seconds_before = result_.seconds_after = INFINITY;
    for (int turn = 0; turn < 2; ++turn) {
      set_all(usual);
      result_.seconds_before = std::min(result_.seconds_before, seconds());
      set_all(tuned);
      result_.seconds_after = std::min(result_.seconds_after, seconds());
    }
    return std::move(result_);
  }

 private:
  std::vector<Tensor> call() const { return engine_.run(inputs_, outputs_); }

  // The least of several calls, of which the first two may set up a new variant.
  double seconds() const {
    constexpr double kLongEnough = 0.03;
    constexpr double kLongCall = 1;
    double least = INFINITY;
    double total = 0;
    for (int calls = 0; (calls < 4 || total < kLongEnough) && (calls < 2 || least < kLongCall); ++calls) {
      check_interrupt();
      const auto start = std::chrono::steady_clock::now();
      call();
      const double own = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
      least = std::min(least, own);
      total += own;
    }
    return least;
  }

  // Another order of sums moves a result by its rounding, which a model in fp16 amplifies.
  bool gives_same_answers(const std::string& key) const {
    const double tolerance = key.contains(" float16 on ") ? 2e-2 : kLosslessTolerance / 2;
    return std::ranges::equal(expected_, call(),
                              [&](const Tensor& a, const Tensor& b) { return compare(a, b).error <= tolerance; });
  }

  std::string best_of(const std::string& key, const Tuning::Choice& choice) {
    std::map<std::string, double>& times = result_.trials[key];
    const auto seconds_with = [&](const std::string& variant) {
      tuning_.set_winner(key, variant);
      return seconds();
    };
    for (const std::string& variant : choice.variants) times[variant] = seconds_with(variant);
    std::vector<std::string> order = choice.variants;
    std::ranges::sort(order, {}, [&](const std::string& variant) { return times.at(variant); });
    constexpr size_t kMostChallengers = 2;
    for (const std::string& challenger : order | std::views::take(kMostChallengers)) {
      if (challenger == choice.usual) break;
      int losses = 0;
      for (int match = 0; match < kRematches && losses < 2; ++match) {
        const double usual = seconds_with(choice.usual);
        losses += seconds_with(challenger) > (1 - kLeastGain) * usual ? 1 : 0;
      }
      if (losses < 2 && gives_same_answers(key)) return challenger;
    }
    return choice.usual;
  }

  const EngineRunner& engine_;
  Tuning& tuning_;
  std::span<const NamedTensor> inputs_;
  std::span<const std::string> outputs_;
  std::vector<Tensor> expected_;
  TuningResult result_;
};

}  // namespace

TuningResult tune(const EngineRunner& engine, std::span<const NamedTensor> inputs, std::span<const std::string> outputs,
                  FunctionRef<void(double done)> on_progress) {
  return Tuner(engine, inputs, outputs).run(on_progress);
}

}  // namespace burnish
