#include "workflow/samples/cases.h"

#include <algorithm>

#include "base/error.h"
#include "base/interrupt.h"
#include "measure/comparison.h"
#include "workflow/calls/decoder_calls.h"
#include "workflow/samples/input_hints.h"

namespace burnish {
namespace {

// A lossless candidate is right or wrong on nearly any input, so more would only take longer.
constexpr size_t kMostUserBatches = 32;
constexpr size_t kMostOtherBatches = 4;
constexpr int64_t kRowsPerCase = 8;
// Random images and sounds cost as much as real ones, and show nothing that the probes did not.
constexpr int64_t kRowsOfNoise = 2;
constexpr int64_t kMostGuessedElements = 1 << 24;

std::vector<Guess> all_guesses() {
  std::vector<Guess> guesses;
  // Sizes that differ show the most; then those that strides divide, and those that models are often built for.
  for (Guess guess : std::initializer_list<Guess>{{.distinct = true},
                                                  {},
                                                  {.multiple = 32},
                                                  {.length = 224},
                                                  {.multiple = 256},
                                                  {.multiple = 4000},
                                                  {.length = 4},
                                                  {.length = 3},
                                                  {.length = 1}}) {
    for (const bool one_row : {false, true}) {
      for (const bool positive : {false, true}) {
        guess.one_row = one_row;
        guess.positive = positive;
        guesses.push_back(guess);
      }
    }
  }
  return guesses;
}

int64_t element_count(const Batch& inputs) {
  int64_t count = 0;
  for (const NamedTensor& input : inputs) count += input.tensor.count();
  return count;
}

class Chooser {
 public:
  Chooser(Samples& samples, const Runner* baseline) : samples_(samples), baseline_(baseline) {}

  Cases choose(const CaseWishes& wishes) {
    add_probes();
    if (wishes.with_samples) {
      add_longest();
      cases_.workload = choose_workload(wishes.workload);
      cases_.all.push_back({cases_.workload.inputs});
      add_samples();
    }
    if (cases_.all.empty()) give_up();
    return std::move(cases_);
  }

  Workload choose_workload(const DimSizes& sizes) {
    // What is timed should have the usual sizes, which the smallest probe may have been too small for.
    guesses_ = all_guesses();
    std::ranges::stable_partition(guesses_, [](const Guess& guess) { return !guess.distinct; });
    samples_.set_guess(guesses_.front());
    Workload workload;
    const auto make = [&] { return (workload = samples_.workload(sizes)).inputs; };
    if (from_user() && sizes.empty()) {
      expect_accepted(make());
    } else if (!accepted(make)) {
      if (!sizes.empty()) fail("--workload: the baseline has no answer at those sizes: {}", first_objection_);
      if (cases_.all.empty()) give_up();
      return samples_.workload_of(cases_.all.back().inputs);
    }
    return workload;
  }

 private:
  bool from_user() const { return samples_.origin() == Samples::Origin::kUser; }

  // Why the baseline has no answer for `inputs`; else empty.
  std::string objection(const Batch& inputs) const {
    check_interrupt();
    if (baseline_ == nullptr) return "";
    try {
      const std::vector<Tensor> outputs = baseline_->run(inputs);
      const auto broken = std::ranges::find_if(outputs, holds_nan);
      if (broken == outputs.end()) return "";
      return text("its output '{}' is not finite: it holds NaN",
                  baseline_->signature().outputs[broken - outputs.begin()].name);
    } catch (const Error& error) {
      return error.what();
    }
  }

  // Tries the guesses until the baseline takes what `make` makes. The one that worked is tried first next time.
  std::optional<Batch> accepted(FunctionRef<Batch()> make) {
    if (baseline_ == nullptr) return make();
    first_objection_.clear();
    for (auto guess = guesses_.begin(); guess != guesses_.end(); ++guess) {
      samples_.set_guess(*guess);
      if (guess != guesses_.begin() && samples_.largest_probe_elements() > kMostGuessedElements) continue;
      Batch inputs = make();
      const std::string reason = objection(inputs);
      if (reason.empty()) {
        std::rotate(guesses_.begin(), guess, guess + 1);
        return inputs;
      }
      if (first_objection_.empty()) first_objection_ = reason;
    }
    samples_.set_guess(guesses_.front());
    return std::nullopt;
  }

  [[noreturn]] void give_up() const {
    fail(
        "the baseline takes none of the inputs that Burnish made up; give samples with --data, or sizes with "
        "--workload or --shape. It failed with: {}",
        first_objection_);
  }

  void add_probes() {
    for (size_t index = 0; index < samples_.probe_count(); ++index) {
      std::optional<Batch> probe = accepted([&] { return samples_.probe(index); });
      if (probe) cases_.all.push_back({std::move(*probe), false, true});
    }
    if (const size_t refused = samples_.probe_count() - cases_.all.size(); refused > 0) {
      cases_.left_out.push_back(
          text("The baseline has no answer for {} of the {} probes.", refused, samples_.probe_count()));
    }
    if (samples_.of_language_model()) return;  // Its outputs are what is large, and its probes are in their order.
    std::ranges::stable_sort(cases_.all, {}, [](const Case& each) { return element_count(each.inputs); });
  }

  void add_longest() {
    std::optional<Batch> longest = samples_.longest_probe();
    if (longest && objection(*longest).empty()) cases_.all.push_back({std::move(*longest)});
  }

  void expect_accepted(const Batch& users) const {
    const std::string reason = objection(users);
    if (!reason.empty()) fail("the baseline has no answer for {}: {}", samples_.description(), reason);
  }

  void add_samples() {
    const bool noise = samples_.origin() == Samples::Origin::kRandom && !samples_.takes_tokens();
    // The logits of one passage can take hundreds of megabytes.
    const bool large = samples_.of_language_model();
    const int64_t rows = large ? 1 : noise ? kRowsOfNoise : kRowsPerCase;
    const size_t count = samples_.batch_count(rows);
    const size_t taken = std::min(count, from_user() && !large ? kMostUserBatches : kMostOtherBatches);
    int64_t used = 0;
    for (size_t index = 0; index < taken; ++index) {
      Batch batch = samples_.batch(index * count / taken, rows);
      if (from_user()) expect_accepted(batch);
      if (!from_user() && !objection(batch).empty()) continue;
      used += rows_of(batch);
      cases_.all.push_back({std::move(batch), true});
    }
    if (!from_user() || taken == count) return;
    cases_.left_out.push_back(
        text("Only {} of the {} samples were run, spread evenly over the file.", used, samples_.size()));
  }

  Samples& samples_;
  const Runner* baseline_;
  std::vector<Guess> guesses_ = all_guesses();
  std::string first_objection_;
  Cases cases_;
};

// These are known to suit the model, and each may take seconds.
Cases cases_of(const Samples& samples, const CaseWishes& wishes) {
  constexpr size_t kMostSamples = 2;
  const Calls& calls = *samples.calls();
  Cases cases;
  for (const Batch& probe : calls.probes) cases.all.push_back({probe, false, true});
  if (!wishes.with_samples) return cases;
  const size_t taken = std::min(calls.samples.size(), kMostSamples);
  for (size_t index = 0; index < taken; ++index) {
    cases.all.push_back({calls.samples[index * calls.samples.size() / taken], true});
  }
  cases.workload = samples.workload();
  cases.all.push_back({cases.workload.inputs});
  return cases;
}

}  // namespace

std::string to_string(const Case& each) {
  if (each.inputs.empty()) return "a call with no inputs";
  return text("{} of shape {}", each.is_sample ? "samples" : "a probe", each.inputs.front().tensor.shape);
}

Cases choose_cases(Samples& samples, const CaseWishes& wishes, const Runner* baseline) {
  return samples.calls() != nullptr ? cases_of(samples, wishes) : Chooser(samples, baseline).choose(wishes);
}

void make_pasts_real(std::span<const Case> cases, const Runner& runner) {
  if (!is_language_model(signature_for_samples(runner.signature(), nullptr))) return;
  for (const Case& each : cases) {
    if (each.may_be_stored) make_past_real(each.inputs, runner);
  }
}

Workload choose_workload(Samples& samples, const DimSizes& sizes, const Runner* baseline) {
  return samples.calls() != nullptr ? samples.workload() : Chooser(samples, baseline).choose_workload(sizes);
}

}  // namespace burnish
