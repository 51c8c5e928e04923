#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>

namespace burnish {

constexpr int kMaxRank = 10;

/// The concrete shape of a tensor. Held inline, so that making one never allocates.
class Extents {
 public:
  Extents() = default;
  Extents(std::initializer_list<int64_t> sizes) : Extents(std::span(sizes.begin(), sizes.size())) {}
  explicit Extents(std::span<const int64_t> sizes);

  int rank() const { return rank_; }
  int64_t operator[](int64_t axis) const { return sizes_[axis]; }
  int64_t& operator[](int64_t axis) { return sizes_[axis]; }
  int64_t back() const { return sizes_[rank_ - 1]; }
  const int64_t* begin() const { return sizes_.data(); }
  const int64_t* end() const { return sizes_.data() + rank_; }
  void push_back(int64_t size);

  /// The product of the sizes of axes [first, last). Fails on overflow or a negative size.
  int64_t count(int64_t first, int64_t last) const;
  int64_t count() const { return count(0, rank_); }

  friend bool operator==(const Extents& a, const Extents& b) { return std::ranges::equal(a, b); }

 private:
  std::array<int64_t, kMaxRank> sizes_{};
  int rank_ = 0;
};

std::string to_string(const Extents& extents);

}  // namespace burnish
