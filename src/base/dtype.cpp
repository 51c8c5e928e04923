#include "base/dtype.h"

#include <array>

#include "base/arithmetic.h"

namespace burnish {
namespace {

struct Traits {
  DType dtype;
  std::string_view name;
  int bits;
  bool floating;
};

constexpr std::array kTraits = {
    Traits{DType::kFloat32, "float32", 32, true}, Traits{DType::kInt64, "int64", 64, false},
    Traits{DType::kInt32, "int32", 32, false},    Traits{DType::kBool, "bool", 8, false},
    Traits{DType::kFloat16, "float16", 16, true}, Traits{DType::kBFloat16, "bfloat16", 16, true},
    Traits{DType::kFloat64, "float64", 64, true}, Traits{DType::kUint8, "uint8", 8, false},
    Traits{DType::kInt8, "int8", 8, false},       Traits{DType::kUint16, "uint16", 16, false},
    Traits{DType::kInt16, "int16", 16, false},    Traits{DType::kUint32, "uint32", 32, false},
    Traits{DType::kUint64, "uint64", 64, false},  Traits{DType::kUint4, "uint4", 4, false},
    Traits{DType::kInt4, "int4", 4, false},       Traits{DType::kUndefined, "undefined", 0, false},
};

const Traits& traits_of(DType dtype) {
  for (const Traits& traits : kTraits) {
    if (traits.dtype == dtype) return traits;
  }
  return kTraits.back();
}

}  // namespace

std::string to_string(DType dtype) { return std::string(traits_of(dtype).name); }

std::optional<DType> dtype_from_name(std::string_view name) {
  for (const Traits& traits : kTraits) {
    if (traits.name == name && traits.bits > 0) return traits.dtype;
  }
  return std::nullopt;
}

std::optional<DType> dtype_from_number(int64_t onnx_number) {
  for (const Traits& traits : kTraits) {
    if (static_cast<int64_t>(traits.dtype) == onnx_number && traits.bits > 0) return traits.dtype;
  }
  return std::nullopt;
}

int bit_width(DType dtype) { return traits_of(dtype).bits; }

bool is_floating(DType dtype) { return traits_of(dtype).floating; }

int64_t byte_size(DType dtype, int64_t count) {
  const int64_t bits = checked_multiply(count, bit_width(dtype));
  return bits / 8 + (bits % 8 == 0 ? 0 : 1);
}

}  // namespace burnish
