#pragma once

#include <optional>

#include "runtime/cpu/narrow/routines.h"
#include "runtime/kernel.h"

namespace burnish::cpu {

struct FloatRows {
  const float* start;
  int64_t stride;
  int64_t rows;
  int64_t columns = stride;
};

/// Encodes rows for the product that reads them. The kernel that makes the rows calls it while they are in cache.
class RowEncoder {
 public:
  /// `centre` and `factors` may be absent.
  RowEncoder(Isa isa, const RowEncoding& encoding, Tensor centre, Tensor factors);

  const RowLayout& layout() const { return encoding_.layout; }
  int64_t scratch_bytes() const;

  /// Each of `elements` is a row from the column `first`, which starts a block, to the end of a block or of the row.
  void encode(const FloatRows& elements, int64_t first_row, int64_t first, const TensorView& output,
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
