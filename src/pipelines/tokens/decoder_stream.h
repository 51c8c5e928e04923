#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "pipelines/tokens/batch.h"
#include "pipelines/tokens/model.h"

namespace burnish {

/// A decoder's calls for one batch, whichever of the usual inputs it takes.
class DecoderStream {
 public:
  /// `encoded` is what each call gets of an encoder's work. Within `capacity` columns, a token allocates nothing here.
  DecoderStream(const TokenModel& model, int64_t capacity, std::vector<NamedTensor> encoded = {});

  /// Makes one call, on columns that the decoder has not seen. Gives the logits, for `logits_of_row`, if those were the
  /// last ones, and else nothing.
  TensorView advance(const TokenBatch& batch);

  int64_t seen() const { return seen_; }
  /// Forgets the columns from `kept` on, or more where those before are of no use to a batch of this width.
  void rewind(int64_t kept, int64_t width);

 private:
  /// One runner's inputs, which are written anew in the same memory for each call.
  struct Inputs {
    std::vector<NamedTensor> tensors;
    /// In elements.
    int64_t capacity = 0;

    void write(const TokenBatch& batch, int64_t from, int64_t to);
  };

  Inputs inputs_for(const Runner& runner) const;
  /// Gives their number.
  size_t add_empty_caches(Inputs& inputs, const Runner& runner, int64_t rows) const;
  TensorView run_without_caches(const TokenBatch& batch);
  int64_t most_columns(const TokenBatch& batch) const;

  TokenModel model_;
  int64_t capacity_;
  std::vector<NamedTensor> encoded_;
  std::unique_ptr<State> state_;
  Inputs inputs_;
  /// How many of `inputs_`, at their end, are caches that the state has yet to take over.
  size_t handed_over_ = 0;
  int64_t seen_ = 0;
  Tensor logits_;
};

}  // namespace burnish
