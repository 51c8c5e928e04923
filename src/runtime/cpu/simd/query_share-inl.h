// Attention for one query, which is bound by reading the cache. A head's elements lie along the lanes, so keys and
// values are read where they lie, once for several heads. Scoring a block of keys fetches its values, and mixing those
// fetches the next keys.
#if defined(BURNISH_SIMD_QUERY_SHARE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BURNISH_SIMD_QUERY_SHARE_INL_H
#undef BURNISH_SIMD_QUERY_SHARE_INL_H
#else
#define BURNISH_SIMD_QUERY_SHARE_INL_H
#endif

#include <algorithm>
#include <limits>

#include "runtime/cpu/simd/cache-inl.h"

HWY_BEFORE_NAMESPACE();
namespace burnish::cpu::HWY_NAMESPACE {

// Sums of 3 x 4 vectors, 3 of the heads and one of the cache fill 16 registers.
constexpr int kHeadsAtOnce = 3;
constexpr int kAcross = 4;

/// Some rows of a cache, and what to fetch while they are read: as many bytes, laid out alike.
template <class Element>
struct CacheBlock {
  const Element* rows;
  int64_t stride;
  int64_t size;
  int64_t count;
  const Element* upcoming;
};

template <class Tag>
HWY_INLINE auto sum_of_quads(Tag, hn::Vec<Tag> quads) {
  if constexpr (hn::MaxLanes(Tag()) == kAcross) {
    return quads;
  } else {
    const hn::Half<Tag> half;
    return sum_of_quads(half, hn::Add(hn::LowerHalf(half, quads), hn::UpperHalf(half, quads)));
  }
}

/// Stores the sum of each vector's lanes.
HWY_INLINE void store_sums(const Vector (&vectors)[kAcross], float* to) {
  const hn::Repartition<uint64_t, Floats> pairs;
  const auto folded = [&](Vector a, Vector b) HWY_ATTR {
    return hn::BitCast(pairs, hn::Add(hn::InterleaveLower(kFloats, a, b), hn::InterleaveUpper(kFloats, a, b)));
  };
  const auto ab = folded(vectors[0], vectors[1]);
  const auto cd = folded(vectors[2], vectors[3]);
  const Vector quads = hn::Add(hn::BitCast(kFloats, hn::InterleaveLower(pairs, ab, cd)),
                               hn::BitCast(kFloats, hn::InterleaveUpper(pairs, ab, cd)));
  hn::StoreU(sum_of_quads(kFloats, quads), hn::FixedTag<float, kAcross>(), to);
}

template <int kHeads, class Element>
HWY_INLINE void add_products(Tile<kHeads, kAcross>& tile, const float* queries, int64_t query_stride,
                             const Element* const (&keys)[kAcross], int64_t at, int64_t left) {
  Vector heads[kHeads];
  BURNISH_UNROLL for (int head = 0; head < kHeads; ++head) heads[head] = load(queries + head * query_stride + at);
  BURNISH_UNROLL for (int i = 0; i < kAcross; ++i) {
    const Vector key = load_cached(keys[i] + at, left);
    BURNISH_UNROLL for (int head = 0; head < kHeads; ++head) {
      tile.sums[head][i] = hn::MulAdd(heads[head], key, tile.sums[head][i]);
    }
  }
}

template <class Element>
HWY_INLINE void fetch_elements(const Element* start, int64_t count) {
  for (int64_t at = 0; at < count; at += kLineBytes / sizeof(Element)) hwy::Prefetch(start + at);
}

// The queries are padded with zeros to whole lines.
template <int kHeads, class Element>
HWY_NOINLINE void score_keys(const CacheBlock<Element> block, const float* queries, float* scores) {
  const int64_t query_stride = round_up(block.size, kLineFloats);
  for (int64_t first = 0; first < block.count; first += kAcross) {
    const Element* keys[kAcross];
    BURNISH_UNROLL for (int i = 0; i < kAcross; ++i) {
      const int64_t offset = std::min(first + i, block.count - 1) * block.stride;
      keys[i] = block.rows + offset;
      fetch_elements(block.upcoming + offset, block.size);
    }
    Tile<kHeads, kAcross> tile;
    tile.clear();
    int64_t at = 0;
    for (; at + kLanes <= block.size; at += kLanes) add_products(tile, queries, query_stride, keys, at, kLanes);
    if (at < block.size) add_products(tile, queries, query_stride, keys, at, block.size - at);
    BURNISH_UNROLL for (int head = 0; head < kHeads; ++head) {
      store_sums(tile.sums[head], scores + head * QueryShare::kKeys + first);
    }
  }
}

// For the elements from `at`. A tile of one vector may pass the end of the rows.
template <int kHeads, int kVectors, class Element>
HWY_NOINLINE void mix_values(const CacheBlock<Element> block, int64_t at, const float* weights, float* results) {
  const int64_t left = kVectors == 1 ? block.size - at : kLanes;
  Tile<kHeads, kVectors> tile;
  tile.read(results + at, QueryShare::floats(block.size));
  for (int64_t key = 0, offset = at; key < block.count; ++key, offset += block.stride) {
    fetch_elements(block.upcoming + offset, kVectors * kLanes);
    Vector factors[kHeads];
    BURNISH_UNROLL for (int head = 0; head < kHeads; ++head) {
      factors[head] = splat(weights[head * QueryShare::kKeys + key]);
    }
    BURNISH_UNROLL for (int v = 0; v < kVectors; ++v) {
      const Vector value = load_cached(block.rows + offset + v * kLanes, left);
      BURNISH_UNROLL for (int head = 0; head < kHeads; ++head) {
        tile.sums[head][v] = hn::MulAdd(factors[head], value, tile.sums[head][v]);
      }
    }
  }
  tile.write(results + at, QueryShare::floats(block.size));
}

/// Calls `work.template operator()<count>(first)` on runs of heads whose counts differ by one at most.
template <class Work>
HWY_INLINE void for_each_run_of_heads(int64_t heads, const Work& work) {
  for (int64_t first = 0, runs = ceil_div(heads, kHeadsAtOnce); runs > 0; --runs) {
    const int64_t count = runs == 1 ? heads - first : ceil_div(heads - first, runs);
    with_constant<kHeadsAtOnce>(count, [&]<int kHeads>() { work.template operator()<kHeads>(first); });
    first += count;
  }
}

/// The end of one head's share.
struct Tally {
  float largest;
  float total;
};

HWY_INLINE Tally& tally_of(float* share, int64_t value_size) {
  return *reinterpret_cast<Tally*>(share + round_up(value_size, kLineFloats));
}

// Everything between one head's products with `keys` and its softmax. The scores then fill whole vectors.
inline void finish_scores(const HeadGroup& group, int64_t query, int64_t head, KeyRange keys, float* scores) {
  const int64_t count = keys.end - keys.first;
  const int64_t own = group.first_place + query - keys.first;
  for (int64_t at = 0; group.softcap > 0 && at < count; at += kLanes) {
    store(capped(load(scores + at, count - at), group.softcap), scores + at);
  }
  for (int64_t key = 0; group.distance_bias != nullptr && key < count; ++key) {
    scores[key] += group.bias_at(head, key - own);
  }
  if (group.key_bias != nullptr) {
    const float* const bias = group.key_bias + keys.first;
    for (int64_t at = 0; at < count; at += kLanes) {
      store(hn::Add(load(scores + at, count - at), load(bias + at, count - at)), scores + at);
    }
    if (group.causal && own < count && bias[own] < 0) scores[own] = kHiddenOwnScore;
  }
  std::fill(scores + count, scores + round_up(count, kLanes), kHiddenScore);
}

// Turns scores into weights relative to the largest so far, and shrinks what was mixed under an earlier largest.
inline void weigh(float* scores, int64_t count, float* share, int64_t value_size) {
  Tally& tally = tally_of(share, value_size);
  Vector largest = splat(tally.largest);
  for (int64_t at = 0; at < count; at += kLanes) largest = hn::Max(largest, load(scores + at));
  largest = hn::MaxOfLanes(kFloats, largest);
  Vector total = splat(0);
  for (int64_t at = 0; at < count; at += kLanes) {
    const Vector weight = exp_negative(hn::Sub(load(scores + at), largest));
    total = hn::Add(total, weight);
    store(weight, scores + at);
  }
  const Vector shrink = exp_negative(hn::Sub(splat(tally.largest), largest));
  for (int64_t at = 0; at < value_size; at += kLanes) store(hn::Mul(shrink, load(share + at)), share + at);
  tally = {hn::GetLane(largest), tally.total * hn::GetLane(shrink) + hn::ReduceSum(kFloats, total)};
}

template <class Element>
void attend_blocks(const HeadGroup& group, const QueryShare& share, const float* queries, float* scores) {
  const auto typed = [](const std::byte* row) { return reinterpret_cast<const Element*>(row); };
  const int64_t query_stride = round_up(group.keys.size, kLineFloats);
  const int64_t size = group.values.size;
  for (int64_t first = share.keys.first; first < share.keys.end; first += QueryShare::kKeys) {
    const int64_t end = std::min(first + QueryShare::kKeys, share.keys.end);
    const CacheBlock<Element> keys{typed(group.keys.row(first)), group.keys.stride, group.keys.size, end - first,
                                   typed(group.values.row(first))};
    const CacheBlock<Element> values{keys.upcoming, group.values.stride, size, end - first,
                                     typed(end < share.keys.end ? group.keys.row(end) : share.upcoming)};
    for_each_run_of_heads(group.heads, [&]<int kHeads>(int64_t head) {
      score_keys<kHeads>(keys, queries + head * query_stride, scores + head * QueryShare::kKeys);
    });
    for (int64_t head = 0; head < group.heads; ++head) {
      finish_scores(group, share.query, head, {first, end}, scores + head * QueryShare::kKeys);
      weigh(scores + head * QueryShare::kKeys, end - first, share.result + head * QueryShare::floats(size), size);
    }
    for_each_run_of_heads(group.heads, [&]<int kHeads>(int64_t head) {
      const float* const weights = scores + head * QueryShare::kKeys;
      float* const results = share.result + head * QueryShare::floats(size);
      int64_t at = 0;
      for (; at + kAcross * kLanes <= size; at += kAcross * kLanes) {
        mix_values<kHeads, kAcross>(values, at, weights, results);
      }
      for (; at < size; at += kLanes) mix_values<kHeads, 1>(values, at, weights, results);
    });
  }
}

inline void attend_share(const HeadGroup& group, const QueryShare& share) {
  const int64_t size = group.keys.size;
  const int64_t query_stride = round_up(size, kLineFloats);
  const int64_t share_floats = QueryShare::floats(group.values.size);
  for (int64_t head = 0; head < group.heads; ++head) {
    float* const query = share.scratch + head * query_stride;
    turn_row(group.queries.start + share.query * group.queries.stride + head * size, size, group.turn, share.query,
             query);
    std::fill(query + size, query + query_stride, 0.0F);
    for (int64_t at = 0; at < size; at += kLanes) store(hn::Mul(splat(group.scale), load(query + at)), query + at);
    float* const result = share.result + head * share_floats;
    std::fill_n(result, share_floats, 0.0F);
    tally_of(result, group.values.size).largest = std::numeric_limits<float>::lowest();
  }
  float* const scores = share.scratch + group.heads * query_stride;
  group.keys.half ? attend_blocks<uint16_t>(group, share, share.scratch, scores)
                  : attend_blocks<float>(group, share, share.scratch, scores);
}

inline void join_shares(const HeadGroup& group, int64_t query, float* shares, int64_t count) {
  const int64_t size = group.values.size;
  const int64_t stride = group.heads * QueryShare::floats(size);
  for (int64_t head = 0; head < group.heads; ++head) {
    float* const first = shares + head * QueryShare::floats(size);
    float* const end = first + count * stride;
    float largest = std::numeric_limits<float>::lowest();
    for (float* share = first; share != end; share += stride)
      largest = std::max(largest, tally_of(share, size).largest);
    float total = 0;
    float* const output = group.output.start + query * group.output.stride + head * size;
    for (float* share = first; share != end; share += stride) {
      const Tally tally = tally_of(share, size);
      const Vector shrink = exp_negative(splat(tally.largest - largest));
      total += tally.total * hn::GetLane(shrink);
      for (int64_t at = 0; at < size; at += kLanes) {
        const Vector earlier = share == first ? splat(0) : load(output + at, size - at);
        store(hn::MulAdd(shrink, load(share + at), earlier), output + at, size - at);
      }
    }
    for (int64_t at = 0; at < size; at += kLanes) {
      store(hn::Mul(splat(1 / total), load(output + at, size - at)), output + at, size - at);
    }
    // The largest score has a weight of 1, unless it is not a finite number.
    if (!(total >= 0.5F)) std::fill_n(output, size, total < 0.5F ? group.if_hidden : group.if_nan);
  }
}

}  // namespace burnish::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
