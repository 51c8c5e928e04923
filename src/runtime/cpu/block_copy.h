#pragma once

// One thread's piece of a strided copy, and the routine for it that is compiled once for each instruction set.
#include <cstddef>
#include <cstdint>

#include "base/cpu.h"

namespace burnish::cpu {

/// An axis of a copy. Strides are in bytes, and may be zero or negative in the source.
struct CopyAxis {
  int64_t size;
  int64_t from_stride;
  int64_t to_stride;
};

struct BlockCopy {
  const std::byte* from;
  std::byte* to;
  CopyAxis rows;
  CopyAxis columns;
  int64_t item_bytes;
};

using BlockCopier = void (*)(const BlockCopy&);

/// For any block.
void copy_items(const BlockCopy& block);

/// For a block of 4-byte items, where rows are adjacent in the source and columns in the target.
BlockCopier transposer_for(Isa isa);

}  // namespace burnish::cpu
