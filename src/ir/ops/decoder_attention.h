#pragma once

// DecoderAttention(query, key, value, past_key?, past_value?, key_mask [B, P + S]?, cos?, sin?, distance_bias?)
//   -> [B, S, heads * D], present_key, present_value
//
// Causal attention of S new positions over the P in a cache and themselves. The query is [B, S, heads * D], the key and
// value are [B, S, kv_heads * D], and a cache is [B, kv_heads, positions, D]. With tables [B or 1, S, width / 2], the
// first `width` elements of each head of the query and the key are turned as by Rotary, before the key joins its cache.
//
// The query at place q of the cache sees the key at place k where the mask is not zero, k <= q and, with a `window`
// above zero, q - k < window. One that would see no key, as left padding does, sees its own. A score is
//
//   capped(scale * query.key) + distance_bias[head, R + clamp(k - q, -R, R)]
//
// where the bias is [heads, 2R + 1], and a `softcap` above zero makes capped(x) = softcap * tanh(x / softcap).
//
// With a `cache_type` of "float16" in place of "float32", all keys and values are rounded to that type, saturating,
// before they are used. The pasts and presents keep the query's type.
#include <cstdint>

#include "ir/builder.h"

namespace burnish::ops::decoder_attention {

enum Input : uint8_t { kQuery, kKey, kValue, kPastKey, kPastValue, kKeyMask, kCos, kSin, kDistanceBias, kInputs };

constexpr float kLargestHalf = 65504;

/// Fails for a `cache_type` that is neither of the two.
bool has_half_cache(const Attributes& attributes);

}  // namespace burnish::ops::decoder_attention
