#include "workflow/generation/writing.h"

#include <algorithm>
#include <chrono>

#include "base/format.h"

namespace burnish {

std::string to_string(Ending ending) {
  switch (ending) {
    case Ending::kStopToken: return "stop_token";
    case Ending::kStopped: return "stop_string";
    case Ending::kLength: return "length";
    case Ending::kContext: return "context";
    case Ending::kNone: break;
  }
  return "";
}

std::optional<double> Writing::Pace::tokens_per_second() const {
  if (decoded_tokens == 0) return std::nullopt;
  return static_cast<double>(decoded_tokens) / decoding_seconds;
}

Writing::Writing(std::unique_ptr<TokenLoop> loop, std::vector<TextStream> texts, const TokenRules& rules,
                 std::vector<std::string> warnings)
    : loop_(std::move(loop)),
      texts_(std::move(texts)),
      stop_ids_(rules.stop_ids),
      warnings_(std::move(warnings)),
      followed_(loop_->rows().size()) {
  if (rules.sampling.temperature > 0) seed_ = rules.sampling.seed;
}

bool Writing::step() {
  const auto start = std::chrono::steady_clock::now();
  if (!loop_->step()) return false;
  const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  int64_t tokens = 0;
  for (size_t index = 0; index < followed_.size(); ++index) tokens += follow(index);
  (has_tokens_ ? pace_.decoding_seconds : pace_.prompt_seconds) += seconds;
  if (has_tokens_) pace_.decoded_tokens += tokens;
  has_tokens_ = has_tokens_ || tokens > 0;
  return true;
}

int64_t Writing::follow(size_t index) {
  auto& [count, has_ended] = followed_[index];
  if (has_ended) return 0;
  const TokenRow& row = loop_->rows()[index];
  const std::span<const int64_t> fresh = row.new_ids().subspan(count);
  count += fresh.size();
  if (!texts_.empty()) {
    TextStream& stream = texts_[index];
    for (const int64_t id : fresh) {
      // A stop token is no part of the text, even where the tokenizer does not call it special.
      if (std::ranges::count(stop_ids_, id) == 0) stream.add(id);
    }
    if (row.ended()) stream.finish();
    if (stream.met_stop()) loop_->stop(index);
  }
  has_ended = row.ended();
  if (row.ending == Ending::kContext) {
    warnings_.push_back(text("{} stopped at the end of the model's context, after {} new tokens",
                             followed_.size() == 1 ? "the text" : text("text {}", index + 1), count));
  }
  return std::ssize(fresh);
}

}  // namespace burnish
