#pragma once

// Elements of 8 bits or fewer lie in one stream of bits, lowest first. A code is one of them in a byte of its own.
#include <cstdint>

#include "base/tensor.h"

namespace burnish {

void read_codes(const TensorView& tensor, int64_t first, int64_t count, uint8_t* codes);

/// Takes the low bits of each code. Element `first` must start a byte, and what is left of the last byte is cleared.
void write_codes(const TensorView& tensor, int64_t first, int64_t count, const uint8_t* codes);

}  // namespace burnish
