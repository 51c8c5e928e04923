#include "base/extents.h"

#include "base/arithmetic.h"

namespace burnish {

Extents::Extents(std::span<const int64_t> sizes) {
  for (const int64_t size : sizes) push_back(size);
}

void Extents::push_back(int64_t size) {
  if (rank_ == kMaxRank) fail("a tensor can have at most {} dimensions", kMaxRank);
  sizes_[rank_++] = size;
}

int64_t Extents::count(int64_t first, int64_t last) const {
  int64_t product = 1;
  for (int64_t axis = first; axis < last; ++axis) {
    if (sizes_[axis] < 0) fail("the shape {} has a negative size", *this);
    product = checked_multiply(product, sizes_[axis]);
  }
  return product;
}

std::string to_string(const Extents& extents) { return text("[{}]", join(extents)); }

}  // namespace burnish
