#include "runtime/padding_guard.h"

#include "ir/ops/support.h"

namespace burnish {

std::optional<int64_t> PaddingGuard::kept_rows(const TensorView& mask) const {
  const int64_t length = mask.shape[1];
  int64_t kept = 0;
  for (int64_t sequence = 0; sequence < mask.shape[0]; ++sequence) {
    int64_t ones = 0;
    int64_t zeros = 0;
    ops::Line<double>{mask, sequence * length, 1}.for_each(length, [&](int64_t position, double value) {
      ones += value == 1 ? 1 : 0;
      zeros += value == 0 ? 1 : 0;
      kept += value == 1 || (keep_start && position == 0) ? 1 : 0;
    });
    if (ones == 0 || ones + zeros != length) return std::nullopt;
  }
  return kept;
}

}  // namespace burnish
