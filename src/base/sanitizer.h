#pragma once

#include <cstddef>
#include <span>

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#endif

namespace burnish {

/// Under the address sanitizer, makes it a fault to touch mapped memory, or allows that again. Else it does nothing.
inline void forbid_reading([[maybe_unused]] std::span<const std::byte> bytes, [[maybe_unused]] bool forbidden) {
#ifdef ASAN_POISON_MEMORY_REGION
  ASAN_UNPOISON_MEMORY_REGION(bytes.data(), bytes.size());
  if (forbidden) ASAN_POISON_MEMORY_REGION(bytes.data(), bytes.size());
#endif
}

}  // namespace burnish
