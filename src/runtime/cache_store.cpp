#include "runtime/cache_store.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/convert.h"
#include "base/memory.h"
#include "ir/caches.h"
#include "ir/ops/decoder_attention.h"

namespace burnish {

void CacheStore::reserve(int64_t rows, int64_t positions, int64_t kept) {
  if (block_ && rows == rows_ && positions <= room_) return;
  // Doubling keeps the copies to a few for any length. In steps of 32, each head starts on a line.
  constexpr int64_t kStep = 32;
  const int64_t room = checked_add(std::max(positions, rows == rows_ ? 2 * room_ : 0), kStep - 1) / kStep * kStep;
  const auto bytes_of = [&](const Cache& cache) {
    return byte_size(cache.dtype, Extents{rows, cache.heads, room, cache.size}.count());
  };
  int64_t total = 0;
  for (const Cache& cache : caches_) total = checked_add(total, bytes_of(cache));
  std::shared_ptr<std::byte> block = allocate(total);
  starts_.resize(caches_.size());
  std::byte* next = block.get();
  for (size_t index = 0; index < caches_.size(); ++index) {
    const Cache& cache = caches_[index];
    const int64_t row_bytes = byte_size(cache.dtype, cache.size);
    for (int64_t head = 0; kept > 0 && head < rows * cache.heads; ++head) {
      std::copy_n(starts_[index] + head * room_ * row_bytes, kept * row_bytes, next + head * room * row_bytes);
    }
    starts_[index] = next;
    next += bytes_of(cache);
  }
  block_ = std::move(block);
  rows_ = rows;
  room_ = room;
}

void CacheStore::write(size_t cache, const TensorView& past) {
  constexpr float kLargest = ops::decoder_attention::kLargestHalf;
  const auto& [heads, size, dtype] = caches_[cache];
  const int64_t count = past.shape[kCacheAxis] * size;
  std::vector<float> elements(count);
  for (int64_t head = 0; head < rows_ * heads; ++head) {
    std::ranges::transform(past.elements<float>().subspan(head * count, count), elements.begin(), [&](float value) {
      return caches_[cache].dtype == DType::kFloat16 ? std::clamp(value, -kLargest, kLargest) : value;
    });
    convert(DType::kFloat32, elements.data(), 1, dtype, starts_[cache] + byte_size(dtype, head * room_ * size), count);
  }
}

Tensor CacheStore::read(size_t cache, int64_t positions) const {
  const auto& [heads, size, dtype] = caches_[cache];
  Tensor past = Tensor::allocate(DType::kFloat32, {rows_, heads, positions, size});
  for (int64_t head = 0; head < rows_ * heads; ++head) {
    convert(dtype, starts_[cache] + byte_size(dtype, head * room_ * size), 1, DType::kFloat32,
            past.elements<float>().data() + head * positions * size, positions * size);
  }
  return past;
}

}  // namespace burnish
