#include "workflow/lossy/explain.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/error.h"
#include "measure/comparison.h"
#include "workflow/host/printable.h"
#include "workflow/job/labels.h"
#include "workflow/lossy/neighbours.h"

namespace burnish {
namespace {

constexpr size_t kMostExamples = 5;
constexpr size_t kLongestQuote = 100;

/// Both models' answers to one sample, on one output.
struct Row {
  int64_t sample;
  int64_t row;
  const Tensor* before;
  const Tensor* after;
  /// Null unless the output's second axis runs over its tokens.
  const Tensor* mask;

  std::vector<double> values(const Tensor* output) const {
    const int64_t count = output->count() / output->shape[0];
    std::vector<double> result;
    append_elements(*output, row * count, count, result);
    return result;
  }
  bool is_real(int64_t position) const {
    return mask == nullptr || mask->real_at(row * mask->shape[1] + position) != 0;
  }
};

// Each sample once, in order. Empty when the output does not have a row for each.
std::vector<Row> rows_of_output(const Subject& subject, size_t output, std::span<const Answers> baseline,
                                std::span<const Answers> candidate) {
  std::map<int64_t, Row> by_sample;
  for (size_t batch = 0; batch < baseline.size(); ++batch) {
    const Tensor& before = baseline[batch].outputs[output];
    const Tensor& after = candidate[batch].outputs[output];
    const std::vector<int64_t>& samples = baseline[batch].samples;
    const bool has_rows = before.present() && after.present() && before.shape == after.shape &&
                          before.shape.rank() > 0 && before.count() > 0 && before.shape[0] == std::ssize(samples);
    if (!has_rows) return {};
    const Tensor* mask =
        find_tensor(baseline[batch].inputs, subject.mask.empty() ? std::string(kTokenMask) : subject.mask);
    if (mask != nullptr && (before.shape.rank() != 3 || mask->shape != Extents{before.shape[0], before.shape[1]})) {
      mask = nullptr;
    }
    for (int64_t row = 0; row < std::ssize(samples); ++row) {
      by_sample.emplace(samples[row], Row{samples[row], row, &before, &after, mask});
    }
  }
  std::vector<Row> rows;
  rows.reserve(by_sample.size());
  for (const auto& [sample, row] : by_sample) rows.push_back(row);
  return rows;
}

std::string shortened(std::string words, size_t longest) {
  if (words.size() <= longest) return words;
  while ((words[longest] & 0xC0) == 0x80) --longest;  // Not inside a character.
  words.resize(longest);
  return words + "...";
}

std::string quote_of(const Samples& samples, int64_t sample) {
  if (samples.texts().empty()) return "";
  const auto& [first, second] = samples.texts()[sample];
  return second ? text("{} | {}", shortened(first, kLongestQuote / 2), shortened(*second, kLongestQuote / 2))
                : shortened(first, kLongestQuote);
}

// Counts the labels that flipped, and those that are right.
class Tally {
 public:
  Tally(const Classifier& classifier, const Samples& samples) : classifier_(classifier), samples_(samples) {}

  void add(const Row& row, const std::optional<LabelIds>& right) {
    const int64_t width = row.before->shape.back();
    const LabelIds before = classifier_.decide(row.values(row.before), width);
    const LabelIds after = classifier_.decide(row.values(row.after), width);
    if (classifier_.kind != Classifier::Kind::kPerToken) return compare(row.sample, before, after, right);
    for (int64_t position = 0; position < std::ssize(before); ++position) {
      if (!row.is_real(position)) continue;
      const bool is_labelled = right && right->size() == before.size() && (*right)[position] != kNoLabel;
      compare(row.sample, {before[position]}, {after[position]},
              is_labelled ? std::optional(LabelIds{(*right)[position]}) : std::nullopt);
    }
  }

  LossMeaning meaning() const {
    LossMeaning result;
    if (flips_.of > 0) result.flips = flips_;
    if (right_.of > 0) result.accuracy = {right_.before / right_.of, right_.after / right_.of, right_.of};
    return result;
  }

 private:
  void compare(int64_t sample, const LabelIds& before, const LabelIds& after, const std::optional<LabelIds>& right) {
    if (right) {
      right_.before += before == *right ? 1 : 0;
      right_.after += after == *right ? 1 : 0;
      ++right_.of;
    }
    ++flips_.of;
    if (before == after) return;
    ++flips_.count;
    if (samples_.calls() != nullptr) return;  // A decoder's step is nothing that the user could look up.
    std::vector<Flip>& examples = flips_.examples;
    if (examples.size() == kMostExamples || (!examples.empty() && examples.back().sample == sample + 1)) return;
    examples.push_back({sample + 1, quote_of(samples_, sample), samples_.origin() == Samples::Origin::kUser,
                        classifier_.name_of(before), classifier_.name_of(after)});
  }

  const Classifier& classifier_;
  const Samples& samples_;
  Flips flips_;
  /// Counts, not yet shares.
  TaskAccuracy right_;
};

// Empty where there is no label column that suits the model. One that the user named was checked before any work.
std::vector<std::optional<LabelIds>> usable_answers(const Subject& subject, const Samples& samples) {
  if (!samples.labels()) return {};
  try {
    return right_answers(subject, samples);
  } catch (const Error&) {
    return {};
  }
}

std::optional<Neighbours> passages_kept(const std::vector<Row>& rows, const Samples& samples) {
  if (samples.texts().empty()) return std::nullopt;
  std::map<std::string_view, size_t> places;
  std::vector<Ranking> rankings;
  for (const Row& row : rows) {
    const TextSample& pair = samples.texts()[row.sample];
    if (!pair.second) continue;
    const size_t place = places.try_emplace(pair.first, rankings.size()).first->second;
    if (place == rankings.size()) rankings.emplace_back();
    rankings[place].before.push_back(row.before->real_at(row.row));
    rankings[place].after.push_back(row.after->real_at(row.row));
  }
  return compare_rankings(rankings);
}

// The states of a sample's tokens are summed, which points the same way as their mean.
std::vector<double> embedding_of(const Row& row, const Tensor* output) {
  const std::vector<double> values = row.values(output);
  const int64_t width = output->shape.back();
  std::vector<double> sum(width);
  for (int64_t position = 0; position < std::ssize(values) / width; ++position) {
    if (!row.is_real(position)) continue;
    for (int64_t i = 0; i < width; ++i) sum[i] += values[position * width + i];
  }
  return sum;
}

std::optional<Neighbours> neighbours_kept(const OutputRole& role, const std::vector<Row>& rows,
                                          const Samples& samples) {
  if (rows.empty() || role.kind == OutputKind::kIntegers) return std::nullopt;
  const auto has_one_score = [](const Row& row) { return row.before->count() == row.before->shape[0]; };
  if (std::ranges::all_of(rows, has_one_score)) return passages_kept(rows, samples);
  const int rank = rows.front().before->shape.rank();
  const bool has_states = rank == 3 && (rows.front().mask != nullptr || role.name.ends_with("hidden_state"));
  if (role.kind != OutputKind::kTensor || (rank != 2 && !has_states)) return std::nullopt;
  std::vector<std::vector<double>> before;
  std::vector<std::vector<double>> after;
  for (const Row& row : rows) {
    before.push_back(embedding_of(row, row.before));
    after.push_back(embedding_of(row, row.after));
  }
  return compare_embeddings(std::move(before), std::move(after));
}

std::string percent(double share) { return text("{:.1f}%", 100 * share); }

}  // namespace

std::optional<NextTokens> next_tokens_of(const NextTokenTally& tally) {
  if (tally.continued == 0) return std::nullopt;
  const auto perplexity = [&](double surprise) { return std::exp(surprise / static_cast<double>(tally.continued)); };
  return NextTokens{perplexity(tally.surprise_before), perplexity(tally.surprise_after),
                    static_cast<double>(tally.agreed) / static_cast<double>(tally.positions), tally.positions};
}

LossMeaning explain_loss(const Subject& subject, const Samples& samples, std::span<const Answers> baseline,
                         std::span<const Answers> candidate) {
  if (samples.of_language_model()) {
    NextTokenTally total;
    for (const Answers& batch : candidate) {
      for (const NextTokenTally& sample : batch.tallies) total += sample;
    }
    return {.next_tokens = next_tokens_of(total)};
  }
  LossMeaning meaning;
  const std::vector<std::optional<LabelIds>> right = usable_answers(subject, samples);
  const std::optional<Classifier> classifier = find_classifier(subject, !right.empty());
  if (classifier) {
    Tally tally(*classifier, samples);
    for (const Row& row : rows_of_output(subject, classifier->output, baseline, candidate)) {
      tally.add(row, right.empty() ? std::nullopt : right[row.sample]);
    }
    meaning = tally.meaning();
    if (classifier->kind != Classifier::Kind::kThreshold) return meaning;
  }
  for (size_t output = 0; output < subject.outputs.size() && !meaning.neighbours; ++output) {
    const OutputRole& role = subject.outputs[output];
    // What one part hands to the next is not searched among.
    if (!role.counted || samples.calls() != nullptr) continue;
    meaning.neighbours = neighbours_kept(role, rows_of_output(subject, output, baseline, candidate), samples);
  }
  return meaning;
}

std::vector<std::string> describe(const LossMeaning& meaning) {
  std::vector<std::string> sentences;
  if (const auto& flips = meaning.flips) {
    sentences.push_back(
        text("{} of {} labels flipped.", flips->count == 0 ? "None" : text("{}", flips->count), flips->of));
    for (const Flip& flip : flips->examples) {
      sentences.push_back(printable(text("Sample {} went from {} to {}{}", flip.sample, flip.before, flip.after,
                                         flip.text.empty() ? "." : text(": \"{}\"", flip.text))));
    }
  }
  if (const auto& neighbours = meaning.neighbours) {
    sentences.push_back(text("{} of each top 10 is kept, over {} {} choosing among {}.", percent(neighbours->kept),
                             neighbours->queries, neighbours->queries == 1 ? "query" : "queries", neighbours->among));
  }
  if (const auto& accuracy = meaning.accuracy) {
    sentences.push_back(text("Accuracy on {} labels is {} before and {} after.", accuracy->of,
                             percent(accuracy->before), percent(accuracy->after)));
  }
  if (const auto& next = meaning.next_tokens) {
    sentences.push_back(text("On {} tokens, perplexity is {:.3f} before and {:.3f} after, and top-1 agreement is {}.",
                             next->tokens, next->perplexity_before, next->perplexity_after,
                             percent(next->top1_agreement)));
  }
  return sentences;
}

}  // namespace burnish
