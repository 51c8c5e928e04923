#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "workflow/samples/samples.h"

namespace burnish {

/// Indices of samples. No sample, and no copy of one, is in two of the lists.
struct SampleSplit {
  std::vector<int64_t> calibration;
  std::vector<int64_t> selection;
  std::vector<int64_t> held_out;
};

/// The same samples always split the same way. Each list is spread over the whole data, in an order of which any
/// beginning is too, and stops at about `most_tokens` tokens, though at no fewer than a dozen samples where there are
/// that many. A sample that is not text counts as one token. With fewer than three distinct samples a list is empty.
/// Pairs that share a query stay in one list where there are enough queries, and `held_out` has them in runs.
SampleSplit split_samples(const Samples& samples, int64_t most_tokens);

/// The same for a language model, with a limit for each list. Calibration gets three of every five samples, since
/// rounding weights well takes many more tokens than measuring a loss does.
SampleSplit split_passages(const Samples& samples, int64_t calibration_tokens, int64_t selection_tokens,
                           int64_t held_out_tokens);

/// How many of the samples differ from all that come before them.
int64_t distinct_samples(const Samples& samples);

/// The longest beginning of `indices` with at most `most_tokens` tokens, and at least `least_samples` samples.
std::vector<int64_t> first_samples(const Samples& samples, std::span<const int64_t> indices, int64_t most_tokens,
                                   int64_t least_samples);

/// `indices` in groups for `Samples::batch_of`: of like lengths, a few hundred tokens each, and of as many rows as the
/// model fixes, where it does, with the last filled by repeating.
std::vector<std::vector<int64_t>> group_samples(const Samples& samples, std::span<const int64_t> indices);

}  // namespace burnish
