#include "base/dtype.h"

#include <array>

#include "base/arithmetic.h"

namespace burnish {
namespace {

enum class Kind : uint8_t { kInteger, kFloating, kOther };

struct Traits {
  DType dtype;
  std::string_view name;
  int bits;
  Kind kind;
};

using enum DType;
using enum Kind;

// The commonest come first, as the table is searched in order.
constexpr auto kTraits = std::to_array<Traits>({
    {kFloat32, "float32", 32, kFloating},
    {kInt64, "int64", 64, kInteger},
    {kInt32, "int32", 32, kInteger},
    {kBool, "bool", 8, kInteger},
    {kFloat16, "float16", 16, kFloating},
    {kBFloat16, "bfloat16", 16, kFloating},
    {kFloat64, "float64", 64, kFloating},
    {kUint8, "uint8", 8, kInteger},
    {kInt8, "int8", 8, kInteger},
    {kUint16, "uint16", 16, kInteger},
    {kInt16, "int16", 16, kInteger},
    {kUint32, "uint32", 32, kInteger},
    {kUint64, "uint64", 64, kInteger},
    {kUint4, "uint4", 4, kInteger},
    {kInt4, "int4", 4, kInteger},
    {kUint2, "uint2", 2, kInteger},
    {kInt2, "int2", 2, kInteger},
    {kFloat8E4M3FN, "float8_e4m3fn", 8, kFloating},
    {kFloat8E4M3FNUZ, "float8_e4m3fnuz", 8, kFloating},
    {kFloat8E5M2, "float8_e5m2", 8, kFloating},
    {kFloat8E5M2FNUZ, "float8_e5m2fnuz", 8, kFloating},
    {kFloat8E8M0, "float8_e8m0fnu", 8, kFloating},
    {kFloat6E2M3, "float6_e2m3fn", 6, kFloating},
    {kFloat6E3M2, "float6_e3m2fn", 6, kFloating},
    {kFloat4E2M1, "float4_e2m1fn", 4, kFloating},
    {kComplex64, "complex64", 64, kOther},
    {kComplex128, "complex128", 128, kOther},
    {kString, "string", 0, kOther},
    {kOpaque, "opaque", 0, kOther},
    {kUndefined, "undefined", 0, kOther},
});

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
    if (traits.name == name && traits.dtype != kUndefined) return traits.dtype;
  }
  return std::nullopt;
}

std::optional<DType> dtype_from_number(int64_t onnx_number) {
  for (const Traits& traits : kTraits) {
    const bool in_onnx = traits.dtype != kUndefined && traits.dtype != kOpaque;
    if (static_cast<int64_t>(traits.dtype) == onnx_number && in_onnx) return traits.dtype;
  }
  return std::nullopt;
}

int bit_width(DType dtype) { return traits_of(dtype).bits; }

bool is_floating(DType dtype) { return traits_of(dtype).kind == kFloating; }

bool is_real(DType dtype) { return traits_of(dtype).kind != kOther; }

int64_t byte_size(DType dtype, int64_t count) {
  const int64_t bits = checked_multiply(count, bit_width(dtype));
  return bits / 8 + (bits % 8 == 0 ? 0 : 1);
}

}  // namespace burnish
