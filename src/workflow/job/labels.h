#pragma once

// A classifier's labels: which output has them, what they are called, and which are right.
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "workflow/job/subject.h"

namespace burnish {

/// Ids of labels: one for a sample, one for each of its positions, or in rising order all that apply to it.
using LabelIds = std::vector<int64_t>;
/// For a position with no right answer, as PyTorch spells it.
constexpr int64_t kNoLabel = -100;

struct Classifier {
  enum class Kind : uint8_t {
    kBest,       ///< The label with the highest score.
    kPerToken,   ///< The same at each position.
    kSeveral,    ///< Every label with a positive logit.
    kThreshold,  ///< Label 1 where the only logit is positive.
    kGiven,      ///< The output is the id.
  };

  Kind kind;
  size_t output;
  /// How many labels there are, where the graph says.
  std::optional<int64_t> count;
  /// The model's own. Empty where it has none.
  std::vector<std::string> names;

  /// What one sample's row of the output says, where `width` is the output's last size.
  LabelIds decide(std::span<const double> row, int64_t width) const;
  std::string name_of(std::span<const int64_t> ids) const;
};

/// The first counted output that gives labels. One that could as well be an embedding or a reranker's score is taken
/// to only where the samples have labels.
std::optional<Classifier> find_classifier(const Subject& subject, bool samples_have_labels);

/// What the samples' label column says, for each that it has a label for. Fails when the model gives no labels, or
/// the column has one that is none of the model's.
std::vector<std::optional<LabelIds>> right_answers(const Subject& subject, const Samples& samples);

}  // namespace burnish
