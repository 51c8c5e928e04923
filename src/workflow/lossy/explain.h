#pragma once

#include <span>
#include <vector>

#include "workflow/lossy/meaning.h"
#include "workflow/subject.h"

namespace burnish {

/// A model's answers to one batch of samples.
struct Answers {
  /// The sample of each row. One may repeat, to fill a batch, and then counts once.
  std::vector<int64_t> samples;
  Batch inputs;
  /// One for each of the subject's outputs. Those that are not counted are absent.
  std::vector<Tensor> outputs;
};

/// `baseline` and `candidate` answer the same batches.
LossMeaning explain_loss(const Subject& subject, const Samples& samples, std::span<const Answers> baseline,
                         std::span<const Answers> candidate);

/// In sentences, for the terminal. They may quote the user's texts.
std::vector<std::string> describe(const LossMeaning& meaning);

}  // namespace burnish
