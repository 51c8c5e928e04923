#pragma once

// Key-value caches, which are known by Optimum's names for them. Each is [B, heads, positions, D].
#include <string_view>
#include <vector>

#include "ir/model.h"
#include "ir/signature.h"

namespace burnish {

constexpr std::string_view kPastPrefix = "past_key_values.";
constexpr std::string_view kPresentPrefix = "present.";
constexpr int kCacheAxis = 2;

/// The past inputs that have a present output, in the order of the inputs. One with none, such as the keys of an
/// encoder's result, is an input like any other.
std::vector<CachePair> cache_pairs(const Signature& signature);

/// What a past input is before the first position. Fails when its heads or their size are not numbers.
Tensor empty_cache(const Port& past, int64_t rows);

}  // namespace burnish
