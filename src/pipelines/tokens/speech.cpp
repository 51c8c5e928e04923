#include "pipelines/tokens/speech.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "pipelines/tokens/chooser.h"
#include "pipelines/tokens/timestamps.h"

namespace burnish {
namespace {

constexpr std::string_view kFeatures = "input_features";
constexpr int64_t kUsualWindow = 3000;
constexpr int64_t kFramesInAStep = 2;
// A window's keys and values take 18 MB in the smallest model, and 490 MB in the largest.
constexpr int64_t kMostRows = 4;

class SpeechLoop : public TokenLoop {
 public:
  SpeechLoop(const TokenModel& model, std::vector<Tensor> recordings, SpeechPrompt prompt, TokenRules rules)
      : model_(model.within_signatures()),
        window_(window_frames(model)),
        prompt_(std::move(prompt)),
        rules_(std::move(rules)) {
    for (Tensor& features : recordings) {
      const int64_t bins = fixed_size(*model_.encoder, kFeatures, 1).value_or(features.shape[1]);
      if (features.shape[1] != bins) fail("the model takes features of {} bins, not {}", bins, features.shape[1]);
      if (features.count() == 0) fail("the audio is empty");
      const bool timed = features.shape[2] > window_ || prompt_.always_timed;
      if (timed && !prompt_.timestamps) {
        fail(
            "audio past {} frames needs timestamps, and the model's generation settings have no no_timestamps_token_id",
            window_);
      }
      recordings_.push_back({std::move(features), timed});
      rows_.push_back({.ending = rules_.max_new_tokens == 0 ? Ending::kLength : Ending::kNone});
    }
  }

  bool step() override {
    for (size_t index = 0; index < drafts_.size(); ++index) {
      if (rows_[owners_[index]].ended()) drafts_[index].ending = Ending::kStopped;
    }
    if (batch_.width() == 0) return start_windows();
    extend(batch_, model_, *stream_, *chooser_);
    for (size_t index = 0; index < drafts_.size(); ++index) collect(index);
    return true;
  }

 private:
  struct Recording {
    Tensor features;
    bool timed;
    /// The frame that the next window starts at.
    int64_t start = 0;
  };

  bool start_windows() {
    owners_.clear();
    drafts_.clear();
    batch_ = {};
    stream_.reset();
    // Prompts must be of one length, and a language is detected for all rows or for none.
    const auto kind = [&](size_t row) { return std::pair(recordings_[row].timed, rows_[row].ids.empty()); };
    const int64_t most = fixed_size(*model_.encoder, kFeatures, 0).value_or(kMostRows);
    for (size_t row = 0; row < rows_.size() && std::ssize(owners_) < most; ++row) {
      if (!rows_[row].ended() && (owners_.empty() || kind(row) == kind(owners_.front()))) owners_.push_back(row);
    }
    if (owners_.empty()) return false;

    std::vector<TokenRow*> drafts;
    drafts_.reserve(owners_.size());
    for (const size_t row : owners_) {
      const uint64_t number = row + (static_cast<uint64_t>(recordings_[row].start) << 32);
      drafts.push_back(&drafts_.emplace_back(TokenRow{.ids = {model_.start_id}, .number = number}));
    }
    batch_ = TokenBatch(std::move(drafts));
    const bool timed = recordings_[owners_.front()].timed;
    TokenRules rules = rules_;
    if (timed) rules.timestamps = prompt_.timestamps;
    chooser_.emplace(std::move(rules));
    // A prompt has at most a language and the token that asks for no times, besides its ids.
    const int64_t capacity = make_room(batch_, model_, std::ssize(prompt_.ids) + 2 + rules_.max_new_tokens);
    stream_.emplace(model_, capacity, encode());

    if (rows_[owners_.front()].ids.empty()) write_prompts(timed, capacity);
    for (size_t index = 0; index < drafts_.size(); ++index) {
      const TokenRow& row = rows_[owners_[index]];
      drafts_[index].ids.assign(row.ids.begin(), row.ids.begin() + row.prompt_length);
      drafts_[index].prompt_length = row.prompt_length;
    }
    return true;
  }

  std::vector<NamedTensor> encode() const {
    const int64_t bins = recordings_[owners_.front()].features.shape[1];
    const Tensor windows = Tensor::allocate(DType::kFloat32, {std::ssize(owners_), bins, window_});
    float* next = windows.elements<float>().data();
    for (const size_t row : owners_) {
      const auto& [features, timed, start] = recordings_[row];
      if (features.shape[1] != bins) fail("the features of all recordings must have as many bins");
      const int64_t frames = std::min(window_, features.shape[2] - start);
      for (int64_t bin = 0; bin < bins; ++bin) {
        next = std::copy_n(&features.elements<float>()[bin * features.shape[2] + start], frames, next);
        next = std::fill_n(next, window_ - frames, 0.0F);
      }
    }
    std::vector<NamedTensor> inputs;
    offer(inputs, *model_.encoder, kFeatures, windows);
    return {{"encoder_hidden_states", model_.encoder->run(inputs).front()}};
  }

  // The call that detects the language is also the first of the text, so the encoder's keys are made once.
  void write_prompts(bool timed, int64_t capacity) {
    const TensorView logits = prompt_.languages.empty() ? TensorView() : stream_->advance(batch_);
    for (size_t index = 0; index < owners_.size(); ++index) {
      TokenRow& row = rows_[owners_[index]];
      row.ids.reserve(capacity);
      row.ids.push_back(model_.start_id);
      if (logits.present()) row.ids.push_back(likeliest_language(logits_of_row(logits, static_cast<int64_t>(index))));
      row.ids.insert(row.ids.end(), prompt_.ids.begin(), prompt_.ids.end());
      if (prompt_.timestamps && !timed) row.ids.push_back(prompt_.timestamps->first - 1);
      row.prompt_length = std::ssize(row.ids);
    }
  }

  int64_t likeliest_language(const TensorView& logits) const {
    return std::ranges::max(prompt_.languages, {}, [&](int64_t id) {
      if (id < 0 || id >= logits.count()) fail("the language's token {} is outside the vocabulary", id);
      return logits.real_at(id);
    });
  }

  void collect(size_t index) {
    TokenRow& row = rows_[owners_[index]];
    TokenRow& draft = drafts_[index];
    Recording& recording = recordings_[owners_[index]];
    if (row.ended() || draft.ending == Ending::kStopped) return;
    std::span<const int64_t> written = draft.new_ids();
    if (draft.ending == Ending::kStopToken) written = written.first(written.size() - 1);
    if (!recording.timed) {
      if (written.size() > row.new_ids().size()) row.ids.push_back(written.back());
      row.ending = draft.ending;
    } else if (draft.ended()) {
      // A segment that the window cut off is dropped, and the next window starts with it.
      const auto [length, end] = whole_segments(*prompt_.timestamps, written);
      row.ids.insert(row.ids.end(), written.begin(), written.begin() + length);
      recording.start += end > 0 ? *end * kFramesInAStep : window_;
      if (recording.start >= recording.features.shape[2]) row.ending = draft.ending;
      draft.ending = Ending::kStopped;
    }
  }

  TokenModel model_;
  int64_t window_;
  SpeechPrompt prompt_;
  TokenRules rules_;
  std::vector<Recording> recordings_;

  /// The text of each window that is being decoded, and the row that it is for.
  std::vector<TokenRow> drafts_;
  std::vector<size_t> owners_;
  TokenBatch batch_;
  std::optional<DecoderStream> stream_;
  std::optional<TokenChooser> chooser_;
};

}  // namespace

std::unique_ptr<TokenLoop> transcribe(const TokenModel& model, std::vector<Tensor> recordings, SpeechPrompt prompt,
                                      TokenRules rules) {
  return std::make_unique<SpeechLoop>(model, std::move(recordings), std::move(prompt), std::move(rules));
}

int64_t window_frames(const TokenModel& model) {
  return fixed_size(*model.encoder, kFeatures, 2).value_or(kUsualWindow);
}

}  // namespace burnish
