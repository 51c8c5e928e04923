#pragma once

// What a family of encoder-decoders says of itself.
#include <initializer_list>
#include <memory>
#include <string>

#include "models/seq2seq/stack.h"

namespace burnish::models::seq2seq {

/// Is made from a config, which it checks. One object builds all parts of a model, so that it can keep the constants
/// that it derives for the parts to share.
class Family {
 public:
  explicit Family(const Sizes& sizes) : sizes_(sizes) {}
  virtual ~Family() = default;

  const Sizes& sizes() const { return sizes_; }

  /// Ties the tensors that are one, and dismisses those that no part reads.
  virtual void sort_out(Weights& weights) const = 0;
  /// The last hidden state.
  virtual ValueId encode(const Module& model, Stack& stack) = 0;
  /// The logits.
  virtual ValueId decode(const Module& model, Stack& stack) = 0;

 private:
  Sizes sizes_;
};

std::unique_ptr<Family> t5(const Config& config);
std::unique_ptr<Family> mt5(const Config& config);
std::unique_ptr<Family> bart(const Config& config);
std::unique_ptr<Family> marian(const Config& config);
std::unique_ptr<Family> whisper(const Config& config);

/// Makes the weights of these modules one tensor, of which a checkpoint may have any copies. One that is stored with
/// other values than the first stays its own.
void tie_tables(Weights& weights, std::initializer_list<std::string> modules);

}  // namespace burnish::models::seq2seq
