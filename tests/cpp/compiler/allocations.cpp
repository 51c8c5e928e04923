#include "compiler/allocations.h"

#include <atomic>
#include <cstdlib>
#include <new>

namespace {
std::atomic<int64_t> allocations;
}

#ifdef BURNISH_TEST_SANITIZED
#include <sanitizer/allocator_interface.h>

// The sanitizer has its own `operator new`.
void __sanitizer_malloc_hook(const volatile void* /*block*/, size_t /*size*/) { ++allocations; }
#else
void* operator new(size_t size) {
  ++allocations;
  if (void* block = std::malloc(size)) return block;
  throw std::bad_alloc();
}
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, size_t /*size*/) noexcept { std::free(block); }
#endif

int64_t burnish::count_allocations() { return allocations; }
