#pragma once

#include <optional>
#include <span>
#include <vector>

#include "measure/next_tokens.h"
#include "workflow/job/subject.h"
#include "workflow/reports/meaning.h"

namespace burnish {

/// A model's answers to one batch of samples.
struct Answers {
  /// The sample of each row. One may repeat, to fill a batch, and then counts once.
  std::vector<int64_t> samples;
  Batch inputs;
  /// One for each of the subject's outputs. Those that are not counted are absent.
  std::vector<Tensor> outputs;
  /// Of a language model, in place of its logits: how each sample's differ from the baseline's.
  std::vector<NextTokenTally> tallies;
};

/// Absent where no text went on.
std::optional<NextTokens> next_tokens_of(const NextTokenTally& tally);

/// `baseline` and `candidate` answer the same batches.
LossMeaning explain_loss(const Subject& subject, const Samples& samples, std::span<const Answers> baseline,
                         std::span<const Answers> candidate);

/// In sentences, for the terminal. They may quote the user's texts.
std::vector<std::string> describe(const LossMeaning& meaning);

}  // namespace burnish
