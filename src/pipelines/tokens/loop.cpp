#include "pipelines/tokens/loop.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "base/error.h"
#include "base/interrupt.h"
#include "pipelines/tokens/chooser.h"

namespace burnish {
namespace {

// By then a step is bound by arithmetic and no longer by reading the weights, so more rows would only take memory.
constexpr int64_t kMostRows = 32;
// A limit that is far off is seldom reached, and a cache that is outgrown costs one copy.
constexpr int64_t kMostExpectedTokens = 4096;

void check_prompt(const TokenModel& model, const TokenIds& ids, const std::string& name) {
  const int64_t length = std::ssize(ids);
  if (length == 0) fail("{} is empty", name);
  if (model.encoder != nullptr && length > model.encoder_length) {
    fail("{} has {} tokens, which is past the model's context of {}", name, length, model.encoder_length);
  }
  if (model.encoder == nullptr && length >= model.context_length) {
    fail("{} has {} tokens, which {} the model's context of {}", name, length,
         length > model.context_length ? "is past" : "leaves no room in", model.context_length);
  }
  const auto stray = std::ranges::find_if(ids, [&](int64_t id) { return id < 0 || id >= model.vocabulary_size; });
  if (stray == ids.end()) return;
  fail("{} has the id {} at {}, which is outside the vocabulary{}", name, *stray, stray - ids.begin(),
       model.vocabulary_size < kEndless ? text(" (0 to {})", model.vocabulary_size - 1) : "");
}

// Padded on the right, where an encoder's positions do not move.
std::vector<NamedTensor> encode(const Runner& encoder, const TokenBatch& batch) {
  int64_t width = 0;
  for (int64_t row = 0; row < batch.size(); ++row) width = std::max(width, std::ssize(batch[row].source));
  TokenIds ids(batch.size() * width);
  TokenIds ones(ids.size());
  for (int64_t row = 0; row < batch.size(); ++row) {
    std::ranges::copy(batch[row].source, ids.begin() + row * width);
    std::fill_n(ones.begin() + row * width, batch[row].source.size(), 1);
  }
  const Tensor mask = Tensor::of({batch.size(), width}, ones);
  std::vector<NamedTensor> inputs;
  offer(inputs, encoder, "input_ids", Tensor::of(mask.shape, ids));
  offer(inputs, encoder, "attention_mask", mask);
  return {{"encoder_hidden_states", encoder.run(inputs).front()}, {"encoder_attention_mask", mask}};
}

class PromptLoop : public TokenLoop {
 public:
  PromptLoop(const TokenModel& model, std::vector<TokenIds> prompts, TokenRules rules, PromptCache* cache)
      : model_(model.within_signatures()), chooser_(std::move(rules)) {
    for (TokenIds& prompt : prompts) {
      check_prompt(model_, prompt, prompts.size() == 1 ? "the prompt" : text("prompt {}", rows_.size() + 1));
      TokenRow row{.ids = std::move(prompt), .number = rows_.size()};
      if (model_.encoder != nullptr) row.source = std::exchange(row.ids, TokenIds{model_.start_id});
      row.prompt_length = std::ssize(row.ids);
      if (chooser_.rules().max_new_tokens == 0) row.ending = Ending::kLength;
      rows_.push_back(std::move(row));
    }
    if (cache != nullptr && rows_.size() == 1 && model_.encoder == nullptr) borrow(*cache);
  }

  PromptLoop(const PromptLoop&) = delete;
  PromptLoop& operator=(const PromptLoop&) = delete;

  ~PromptLoop() override {
    if (cache_ == nullptr || stream_ == nullptr) return;
    cache_->ids = std::move(rows_.front().ids);
    cache_->stream = std::move(stream_);
  }

  bool step() override {
    // A row that the padding took to the context's end goes on in a later batch.
    if ((batch_.width() == 0 || batch_.width() >= model_.context_length) && !start_batch()) return false;
    extend(batch_, model_, *stream_, chooser_);
    return true;
  }

 private:
  void borrow(PromptCache& cache) {
    cache_ = &cache;
    stream_ = std::move(cache.stream);
    if (stream_ == nullptr) return;
    const TokenIds& prompt = rows_.front().ids;
    const int64_t shared = std::ranges::mismatch(prompt, cache.ids).in1 - prompt.begin();
    // The last token is read again in any case, for its logits.
    stream_->rewind(std::min(shared, std::ssize(prompt) - 1), std::ssize(prompt));
    reused_ = stream_->seen();
  }

  // The longest rows that go on, so that little is padding.
  std::vector<TokenRow*> next_rows() {
    const auto length = [](const TokenRow* row) { return row->source.empty() ? row->ids.size() : row->source.size(); };
    std::vector<TokenRow*> open;
    for (TokenRow& row : rows_) {
      if (!row.ended()) open.push_back(&row);
    }
    if (open.empty()) return open;
    std::ranges::stable_sort(open, std::greater(), length);
    // A decoder that counts positions itself would count the padding too.
    const Runner& decoder = *model_.decoder;
    const bool pads = model_.encoder != nullptr
                          ? find_input(*model_.encoder, "attention_mask") != nullptr
                          : find_input(decoder, "attention_mask") && find_input(decoder, "position_ids");
    // Where the longest row chooses the rotary frequencies, it would choose them for all.
    const size_t longest = length(open.front());
    const bool alike = !pads || std::cmp_greater(longest + chooser_.rules().max_new_tokens, model_.plain_rotary_length);
    if (alike) std::erase_if(open, [&](const TokenRow* row) { return length(row) != longest; });
    open.resize(std::min(std::ssize(open), fixed_size(decoder, "input_ids", 0).value_or(kMostRows)));
    return open;
  }

  bool start_batch() {
    std::vector<TokenRow*> rows = next_rows();
    if (rows.empty()) return false;
    batch_ = TokenBatch(std::move(rows));
    const int64_t capacity = make_room(batch_, model_, chooser_.rules().max_new_tokens);
    if (cache_ != nullptr && stream_ != nullptr) return true;
    stream_.reset();  // Two caches at once might not fit.
    stream_ = std::make_unique<DecoderStream>(
        model_, capacity, model_.encoder != nullptr ? encode(*model_.encoder, batch_) : std::vector<NamedTensor>());
    return true;
  }

  TokenModel model_;
  TokenChooser chooser_;
  PromptCache* cache_ = nullptr;
  TokenBatch batch_;
  std::unique_ptr<DecoderStream> stream_;
};

}  // namespace

void TokenLoop::finish() {
  while (step()) check_interrupt();
}

int64_t TokenLoop::make_room(const TokenBatch& batch, const TokenModel& model, int64_t most_added) {
  const int64_t columns = std::min(batch.width() + std::min(most_added, kMostExpectedTokens), model.context_length);
  for (int64_t row = 0; row < batch.size(); ++row) batch[row].ids.reserve(columns);
  return columns;
}

void TokenLoop::extend(const TokenBatch& batch, const TokenModel& model, DecoderStream& stream, TokenChooser& chooser) {
  const TensorView logits = stream.advance(batch);
  for (int64_t index = 0; logits.present() && index < batch.size(); ++index) {
    TokenRow& row = batch[index];
    if (!row.ended()) chooser.extend(row, logits_of_row(logits, index));
    if (!row.ended() && std::ssize(row.ids) >= model.context_length) row.ending = Ending::kContext;
  }
}

std::unique_ptr<TokenLoop> continue_prompts(const TokenModel& model, std::vector<TokenIds> prompts, TokenRules rules,
                                            PromptCache* cache) {
  return std::make_unique<PromptLoop>(model, std::move(prompts), std::move(rules), cache);
}

}  // namespace burnish
