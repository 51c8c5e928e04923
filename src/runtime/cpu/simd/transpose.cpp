#include <algorithm>

#include "runtime/cpu/block_copy.h"
#include "runtime/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "runtime/cpu/simd/transpose.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace burnish::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr int64_t kQuad = 4;

// Four items from each of the places that are `stride` bytes apart. Loads do this part of a transposition for free,
// and leave only shuffles within 128 bits.
template <class Tag>
HWY_INLINE hn::Vec<Tag> load_quads(Tag tag, const std::byte* from, int64_t stride) {
  constexpr int64_t kQuads = hn::MaxLanes(Tag()) / kQuad;
  if constexpr (kQuads == 1) {
    return hn::LoadU(tag, reinterpret_cast<const uint32_t*>(from));
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(tag, load_quads(half, from + kQuads / 2 * stride, stride), load_quads(half, from, stride));
  }
}

// Four rows of the target, one vector wide.
template <class Tag>
HWY_INLINE void transpose_tile(Tag tag, const std::byte* from, int64_t from_stride, std::byte* to, int64_t to_stride) {
  const hn::Repartition<uint64_t, Tag> pairs;
  const auto a = load_quads(tag, from, kQuad * from_stride);
  const auto b = load_quads(tag, from + from_stride, kQuad * from_stride);
  const auto c = load_quads(tag, from + 2 * from_stride, kQuad * from_stride);
  const auto d = load_quads(tag, from + 3 * from_stride, kQuad * from_stride);
  const auto low_ab = hn::BitCast(pairs, hn::InterleaveLower(tag, a, b));
  const auto low_cd = hn::BitCast(pairs, hn::InterleaveLower(tag, c, d));
  const auto high_ab = hn::BitCast(pairs, hn::InterleaveUpper(tag, a, b));
  const auto high_cd = hn::BitCast(pairs, hn::InterleaveUpper(tag, c, d));
  const auto row = [&](int64_t number) { return reinterpret_cast<uint32_t*>(to + number * to_stride); };
  hn::StoreU(hn::BitCast(tag, hn::InterleaveLower(pairs, low_ab, low_cd)), tag, row(0));
  hn::StoreU(hn::BitCast(tag, hn::InterleaveUpper(pairs, low_ab, low_cd)), tag, row(1));
  hn::StoreU(hn::BitCast(tag, hn::InterleaveLower(pairs, high_ab, high_cd)), tag, row(2));
  hn::StoreU(hn::BitCast(tag, hn::InterleaveUpper(pairs, high_ab, high_cd)), tag, row(3));
}

// The last tile each way steps back to fit, and writes some items twice.
template <class Tag>
void transpose(const BlockCopy& block) {
  constexpr int64_t kWidth = hn::MaxLanes(Tag());
  constexpr int64_t kItem = sizeof(uint32_t);
  const auto [from, to, rows, columns, item_bytes] = block;
  if (rows.size < kQuad || columns.size < kQuad) return copy_items(block);
  if constexpr (kWidth > kQuad) {
    if (columns.size < kWidth) return transpose<hn::Half<Tag>>(block);
  }
  for (int64_t next_column = 0; next_column < columns.size; next_column += kWidth) {
    const int64_t column = std::min(next_column, columns.size - kWidth);
    for (int64_t next_row = 0; next_row < rows.size; next_row += kQuad) {
      const int64_t row = std::min(next_row, rows.size - kQuad);
      transpose_tile(Tag(), from + column * columns.from_stride + row * kItem, columns.from_stride,
                     to + row * rows.to_stride + column * kItem, rows.to_stride);
    }
  }
}

constexpr BlockCopier kTransposer = transpose<hn::ScalableTag<uint32_t>>;

}  // namespace
}  // namespace burnish::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace burnish::cpu {

BlockCopier transposer_for(Isa isa) { return BURNISH_FOR_ISA(isa, kTransposer); }

}  // namespace burnish::cpu
#endif
