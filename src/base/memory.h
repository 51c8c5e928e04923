#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace burnish {

constexpr int64_t kCacheLine = 64;

/// Uninitialized memory, aligned to a cache line; large blocks ask for huge pages. Fails with an Error, not
/// std::bad_alloc, when the system refuses.
std::shared_ptr<std::byte> allocate(int64_t bytes);

}  // namespace burnish
