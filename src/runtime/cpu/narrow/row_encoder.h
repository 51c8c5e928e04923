#pragma once

#include <optional>

#include "runtime/cpu/narrow/routines.h"
#include "runtime/kernel.h"

namespace burnish::cpu {

/// Encodes rows for the product that reads them. The kernel that makes the rows calls it while they are in cache.
class RowEncoder {
 public:
  /// `centre` and `factors` may be absent.
  RowEncoder(Isa isa, const RowEncoding& encoding, Tensor centre, Tensor factors);

  const RowLayout& layout() const { return encoding_.layout; }
  int64_t scratch_bytes() const;

  /// `elements` are the `count` columns of `row` from `first`, which starts a block. They end a block, or the row.
  void encode(const float* elements, int64_t row, int64_t first, int64_t count, const TensorView& output,
              std::byte* scratch) const;

 private:
  const NarrowRoutines* routines_;
  RowEncoding encoding_;
  Tensor centre_;
  Tensor factors_;
};

/// For rows that no kernel encodes as it makes them.
std::unique_ptr<Kernel> make_encode_rows(RowEncoder encoder);

}  // namespace burnish::cpu
