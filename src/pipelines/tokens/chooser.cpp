#include "pipelines/tokens/chooser.h"

#include <algorithm>
#include <utility>

#include "base/convert.h"
#include "base/error.h"
#include "pipelines/tokens/timestamps.h"

namespace burnish {
namespace {

bool ends_with(std::span<const int64_t> ids, std::span<const int64_t> ending) {
  return ids.size() >= ending.size() && std::ranges::equal(ids.last(ending.size()), ending);
}

}  // namespace

TensorView logits_of_row(const TensorView& logits, int64_t row) {
  const Extents& shape = logits.shape;
  if (!is_floating(logits.dtype) || shape.rank() < 2 || row >= shape[0] || logits.count() == 0) {
    fail("the model gave {}{}, and not logits for each row", logits.dtype, shape);
  }
  const int64_t start = (row + 1) * shape.count(1, shape.rank()) - shape.back();
  return {logits.dtype, {shape.back()}, logits.bytes() + byte_size(logits.dtype, start)};
}

TokenChooser::TokenChooser(TokenRules rules) : rules_(std::move(rules)), sampler_(rules_.sampling) {
  // A stop token alone is never a bad word.
  std::erase_if(rules_.bad_words, [&](const TokenIds& word) {
    return word.empty() || (word.size() == 1 && std::ranges::count(rules_.stop_ids, word.front()) > 0);
  });
}

void TokenChooser::extend(TokenRow& row, const TensorView& logits) {
  scores_.resize(logits.count());
  convert(logits.dtype, logits.data, 1, DType::kFloat32, scores_.data(), logits.count());
  if (rules_.repetition_penalty != 1) penalize(row, logits);
  constrain(row);
  row.ids.push_back(sampler_.draw(scores_, row.number, std::ssize(row.ids)));
  if (std::ranges::count(rules_.stop_ids, row.ids.back()) > 0) {
    row.ending = Ending::kStopToken;
  } else if (std::ssize(row.new_ids()) >= rules_.max_new_tokens) {
    row.ending = Ending::kLength;
  }
}

// From the logits as they came, so that a token which the row has twice pays once.
void TokenChooser::penalize(const TokenRow& row, const TensorView& logits) {
  const auto penalty = static_cast<float>(rules_.repetition_penalty);
  for (const int64_t id : row.ids) {
    if (id >= std::ssize(scores_)) continue;
    float score = 0;
    convert(logits.dtype, logits.bytes() + byte_size(logits.dtype, id), 1, DType::kFloat32, &score, 1);
    scores_[id] = score < 0 ? score * penalty : score / penalty;
  }
}

// In transformers' order, which decides between a ban and a forced token.
void TokenChooser::constrain(const TokenRow& row) {
  const int64_t length = std::ssize(row.ids);
  const int64_t written = length - row.prompt_length;
  ban_ngrams(row.ids, row.ids, rules_.no_repeat_ngram_size);
  ban_ngrams(row.ids, row.source, rules_.encoder_no_repeat_ngram_size);
  for (const std::span<const int64_t> word : rules_.bad_words) {
    if (ends_with(row.ids, word.first(word.size() - 1))) ban(word.last(1));
  }
  if (written < rules_.min_new_tokens || length < rules_.min_length) ban(rules_.stop_ids);
  if (length == 1) force(rules_.forced_first);
  if (written == rules_.max_new_tokens - 1) force(rules_.forced_last);
  ban(rules_.suppressed);
  const bool first_was_forced = row.prompt_length == 1 && !rules_.forced_first.empty();
  if (written == (first_was_forced ? 1 : 0)) ban(rules_.suppressed_first);
  if (rules_.timestamps) {
    const int64_t end_of_text = rules_.stop_ids.empty() ? rules_.timestamps->first : rules_.stop_ids.front();
    keep_segments_whole(*rules_.timestamps, end_of_text, row.new_ids(), scores_);
  }
}

void TokenChooser::ban(std::span<const int64_t> ids) {
  for (const int64_t id : ids) {
    if (id >= 0 && id < std::ssize(scores_)) scores_[id] = kBanned;
  }
}

void TokenChooser::force(std::span<const int64_t> ids) {
  if (ids.empty()) return;
  std::ranges::fill(scores_, kBanned);
  for (const int64_t id : ids) {
    if (id < 0 || id >= std::ssize(scores_)) fail("the forced token {} is outside the vocabulary", id);
    scores_[id] = 0;
  }
}

void TokenChooser::ban_ngrams(std::span<const int64_t> ids, std::span<const int64_t> earlier, int64_t size) {
  for (int64_t start = 0; size > 0 && size <= std::ssize(earlier) - start; ++start) {
    if (ends_with(ids, earlier.subspan(start, size - 1))) ban(earlier.subspan(start + size - 1, 1));
  }
}

}  // namespace burnish
