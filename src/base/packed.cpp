#include "base/packed.h"

namespace burnish {

void read_codes(const TensorView& tensor, int64_t first, int64_t count, uint8_t* codes) {
  const int width = bit_width(tensor.dtype);
  const auto* bytes = static_cast<const uint8_t*>(tensor.data);
  for (int64_t i = 0; i < count; ++i) {
    const int64_t bit = (first + i) * width;
    const unsigned next = bit % 8 + width > 8 ? bytes[bit / 8 + 1] : 0U;
    codes[i] = static_cast<uint8_t>((next << 8 | bytes[bit / 8]) >> (bit % 8) & ((1U << width) - 1));
  }
}

void write_codes(const TensorView& tensor, int64_t first, int64_t count, const uint8_t* codes) {
  const int width = bit_width(tensor.dtype);
  uint8_t* next = static_cast<uint8_t*>(tensor.data) + first * width / 8;
  unsigned pending = 0;
  int pending_bits = 0;
  for (int64_t i = 0; i < count; ++i) {
    pending |= (codes[i] & ((1U << width) - 1)) << pending_bits;
    pending_bits += width;
    if (pending_bits >= 8) {
      *next++ = static_cast<uint8_t>(pending);
      pending >>= 8;
      pending_bits -= 8;
    }
  }
  if (pending_bits > 0) *next = static_cast<uint8_t>(pending);
}

}  // namespace burnish
