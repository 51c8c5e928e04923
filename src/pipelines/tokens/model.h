#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>
#include <vector>

#include "runtime/runner.h"

namespace burnish {

/// A length that nothing reaches, with room to add another.
constexpr int64_t kEndless = std::numeric_limits<int64_t>::max() / 4;

/// A model that writes tokens, whose inputs and outputs have Optimum's names. The runners are borrowed.
struct TokenModel {
  /// One with no caches is run on the whole text for each token.
  const Runner* decoder = nullptr;
  const Runner* encoder = nullptr;
  /// Makes the first call after an encoder, which gives `decoder` its caches. A merged decoder is both.
  const Runner* first_decoder = nullptr;

  /// The most tokens that a decoder's prompt and new ones may be together, and the most that an encoder takes.
  int64_t context_length = kEndless;
  int64_t encoder_length = kEndless;
  int64_t vocabulary_size = kEndless;
  /// What a decoder's text starts with after an encoder.
  int64_t start_id = 0;
  /// That of a cache's heads, for a model whose inputs leave it open. Zero when unknown.
  int64_t head_size = 0;
  /// Past this length the rotary frequencies depend on it, so that a prompt in pieces would come out otherwise.
  int64_t plain_rotary_length = kEndless;
  /// Whether the keys in a cache are of no use on the other side of that length.
  bool rotary_switches = false;

  /// The same, within the limits that the signatures state.
  TokenModel within_signatures() const;
};

/// Null when it has none of that name.
const Port* find_input(const Runner& runner, std::string_view name);

/// The size of an input's axis, if the model has that input and fixes it.
std::optional<int64_t> fixed_size(const Runner& runner, std::string_view input, int axis);

/// Adds the tensor to `inputs`, in the type that the model takes, if it takes it at all.
void offer(std::vector<NamedTensor>& inputs, const Runner& runner, std::string_view name, const Tensor& tensor);

}  // namespace burnish
