#include "base/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>

#include "base/arithmetic.h"

namespace burnish {

std::shared_ptr<std::byte> allocate(int64_t bytes) {
  constexpr int64_t kHugePage = 2 << 20;
  const int64_t alignment = bytes >= kHugePage ? kHugePage : kCacheLine;
  const int64_t padded = checked_add(std::max<int64_t>(bytes, 1), alignment - 1) / alignment * alignment;
  void* block = std::aligned_alloc(alignment, padded);
  if (block == nullptr) fail("out of memory: could not allocate {} bytes", bytes);
#ifdef MADV_HUGEPAGE
  // Only whole ones, so that the last few bytes do not cost two megabytes.
  if (alignment == kHugePage) madvise(block, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
  return {static_cast<std::byte*>(block), [](std::byte* freed) { std::free(freed); }};
}

}  // namespace burnish
