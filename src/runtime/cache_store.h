#pragma once

#include <memory>
#include <vector>

#include "base/tensor.h"

namespace burnish {

/// The memory of a decoder's caches, in one block. Each is [rows, heads, room, size], of which a caller counts how many
/// positions are in use.
class CacheStore {
 public:
  struct Cache {
    int64_t heads;
    int64_t size;
    /// kFloat32 or kFloat16.
    DType dtype;
  };

  explicit CacheStore(std::vector<Cache> caches) : caches_(std::move(caches)) {}

  int64_t rows() const { return rows_; }
  int64_t room() const { return room_; }
  std::byte* start(size_t cache) const { return starts_[cache]; }

  /// Makes room for at least `positions`, and keeps the first `kept`, which is zero where the rows change. A failure
  /// changes nothing.
  void reserve(int64_t rows, int64_t positions, int64_t kept);

  /// `past` is fp32 [rows, heads, positions, size], and fits.
  void write(size_t cache, const TensorView& past);
  Tensor read(size_t cache, int64_t positions) const;

 private:
  std::vector<Cache> caches_;
  int64_t rows_ = 0;
  int64_t room_ = 0;
  std::shared_ptr<std::byte> block_;
  std::vector<std::byte*> starts_;
};

}  // namespace burnish
