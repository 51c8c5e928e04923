#pragma once

// Token generation on any Runner. A loop goes one call of the model at a time, so that its caller can stream, stop a
// row or give up between any two.
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "pipelines/tokens/decoder_stream.h"
#include "pipelines/tokens/model.h"
#include "pipelines/tokens/rules.h"

namespace burnish {

class TokenChooser;

class TokenLoop {
 public:
  virtual ~TokenLoop() = default;

  /// Does the next piece of work, which may give rows new tokens. False, with nothing done, once all have ended.
  virtual bool step() = 0;
  /// Steps to the end, or to an interrupt.
  void finish();

  /// In the order of the prompts. What a row gets does not depend on the others.
  std::span<const TokenRow> rows() const { return rows_; }
  void stop(size_t row) { rows_[row].ending = Ending::kStopped; }
  /// The prompt's tokens that a `PromptCache` had already.
  int64_t reused() const { return reused_; }

 protected:
  /// The columns to make room for, in the batch's rows too.
  static int64_t make_room(const TokenBatch& batch, const TokenModel& model, int64_t most_added);
  /// One call, and a token for each row that goes on, unless more of the prompt is to come.
  static void extend(const TokenBatch& batch, const TokenModel& model, DecoderStream& stream, TokenChooser& chooser);

  std::vector<TokenRow> rows_;
  int64_t reused_ = 0;
};

/// What a decoder has read, kept for a next prompt that starts the same way. It must not outlive the runners.
struct PromptCache {
  std::unique_ptr<DecoderStream> stream;
  TokenIds ids;
};

/// Continues each prompt or, with an encoder, answers it. Fails on one that is empty, is too long, or has an id outside
/// the vocabulary. The loop of one prompt and no encoder takes what `cache` has, and leaves its own there when it goes.
std::unique_ptr<TokenLoop> continue_prompts(const TokenModel& model, std::vector<TokenIds> prompts, TokenRules rules,
                                            PromptCache* cache = nullptr);

}  // namespace burnish
