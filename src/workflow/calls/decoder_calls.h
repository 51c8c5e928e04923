#pragma once

// The inputs of a model that predicts each next token.
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "runtime/runner.h"
#include "workflow/calls/batch.h"

namespace burnish {

constexpr const char* kLogitsOutput = "logits";

/// It takes any number of tokens with their mask, and with their positions, a cache or both, and gives logits for each.
bool is_language_model(const Signature& signature);

/// Whole texts as [rows, length], from their first tokens on.
struct TokenGrid {
  int64_t rows = 0;
  int64_t length = 0;
  std::vector<int64_t> ids;
  std::vector<int64_t> mask;
};

/// Padded to the longest. The last is repeated to make up `least_rows`.
TokenGrid padded_grid(std::span<const Tokens> texts, int64_t least_rows, const TextSettings& settings);

/// What a State that holds the columns before `first` is given for those from there to `end`.
Batch decoder_step(const Signature& signature, const TokenGrid& grid, int64_t first, int64_t end);

/// The same as a whole call, in which seeded numbers stand for the cache of the earlier columns.
Batch decoder_call(const Signature& signature, const TokenGrid& grid, int64_t first, int64_t end);

/// Overwrites those numbers with what the runner makes of some tokens, if it can. A trained model that finds no first
/// token in its cache may amplify rounding a hundredfold.
void make_past_real(const Batch& call, const Runner& runner);

/// The logits at the last position of a call, from a State. A short call with no past is fed in several steps.
Tensor last_logits_in_steps(const Runner& runner, const Batch& call);

/// `actual`, an output of `call`, with what `expected` has at padded positions, where models may differ.
Tensor with_padding_of(const Tensor& expected, const Tensor& actual, const std::string& output, const Batch& call);

}  // namespace burnish
