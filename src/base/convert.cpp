#include "base/convert.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/error.h"
#include "base/minifloat.h"

namespace burnish {
namespace {

struct Half {
  uint16_t bits;

  Half() = default;
  explicit Half(double value) {
    const auto sign = static_cast<uint16_t>(std::signbit(value) ? 0x8000 : 0);
    const double magnitude = std::abs(value);
    if (std::isnan(value)) {
      bits = sign | 0x7E00;
    } else if (magnitude >= 65520.0) {  // Halfway from the largest half to 2^16.
      bits = sign | 0x7C00;
    } else {
      // A mantissa that rounds up to 2048 carries into the exponent, as it should.
      const int exponent = std::max(std::ilogb(magnitude), -14);
      const auto mantissa = static_cast<int>(std::nearbyint(std::scalbn(magnitude, 10 - exponent)));
      bits = sign | static_cast<uint16_t>(((exponent + 14) << 10) + mantissa);
    }
  }
  explicit operator double() const {
    const uint32_t magnitude = bits & 0x7FFFU;
    // In a float's bit positions the exponent is 112 too small; one multiplication also mends subnormals.
    const float value = magnitude >= 0x7C00 ? std::bit_cast<float>(magnitude << 13 | 0x7F800000U)
                                            : std::bit_cast<float>(magnitude << 13) * 0x1p112F;
    return (bits & 0x8000) != 0 ? -value : value;
  }
};

struct BFloat {
  uint16_t bits;

  BFloat() = default;
  explicit BFloat(double value) {
    const auto wide = std::bit_cast<uint32_t>(static_cast<float>(value));
    bits = static_cast<uint16_t>(std::isnan(value) ? 0x7FC0 : (wide + 0x7FFF + ((wide >> 16) & 1)) >> 16);
  }
  explicit operator double() const { return std::bit_cast<float>(uint32_t{bits} << 16); }
};

template <DType kType>
struct Float8 {
  uint8_t code;

  Float8() = default;
  explicit Float8(double value) : code(encode_minifloat(kType, value)) {}
  explicit operator double() const { return decode_minifloat(kType, code); }
};

// Any byte but zero is true, which C++'s bool does not promise.
struct Boolean {
  uint8_t byte;

  Boolean() = default;
  explicit Boolean(double value) : byte(value != 0 ? 1 : 0) {}
  explicit operator double() const { return byte != 0 ? 1 : 0; }
};

template <class Visitor>
void visit_type(DType dtype, const Visitor& visit) {
  switch (dtype) {
    case DType::kFloat32: return visit(float{});
    case DType::kFloat64: return visit(double{});
    case DType::kFloat16: return visit(Half{});
    case DType::kBFloat16: return visit(BFloat{});
    case DType::kBool: return visit(Boolean{});
    case DType::kInt8: return visit(int8_t{});
    case DType::kInt16: return visit(int16_t{});
    case DType::kInt32: return visit(int32_t{});
    case DType::kInt64: return visit(int64_t{});
    case DType::kUint8: return visit(uint8_t{});
    case DType::kUint16: return visit(uint16_t{});
    case DType::kUint32: return visit(uint32_t{});
    case DType::kUint64: return visit(uint64_t{});
    case DType::kFloat8E4M3FN: return visit(Float8<DType::kFloat8E4M3FN>{});
    case DType::kFloat8E4M3FNUZ: return visit(Float8<DType::kFloat8E4M3FNUZ>{});
    case DType::kFloat8E5M2: return visit(Float8<DType::kFloat8E5M2>{});
    case DType::kFloat8E5M2FNUZ: return visit(Float8<DType::kFloat8E5M2FNUZ>{});
    case DType::kFloat8E8M0: return visit(Float8<DType::kFloat8E8M0>{});
    default: fail("{} elements cannot be converted", dtype);
  }
}

template <class To, class From>
To convert_one(From value) {
  if constexpr (std::is_arithmetic_v<To> && std::is_integral_v<From>) {
    return static_cast<To>(value);
  } else if constexpr (std::is_integral_v<To>) {
    const auto real = static_cast<double>(value);
    if (std::isnan(real)) return 0;
    if (real >= static_cast<double>(std::numeric_limits<To>::max())) return std::numeric_limits<To>::max();
    if (real <= static_cast<double>(std::numeric_limits<To>::min())) return std::numeric_limits<To>::min();
    return static_cast<To>(real);
  } else {
    return static_cast<To>(static_cast<double>(value));
  }
}

template <class From, class To>
void convert_run(const std::byte* from, int64_t from_stride, std::byte* to, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    From value;
    std::memcpy(&value, from + i * from_stride * int64_t{sizeof(From)}, sizeof(From));
    const To converted = convert_one<To>(value);
    std::memcpy(to + i * int64_t{sizeof(To)}, &converted, sizeof(To));
  }
}

// Whole models' weights pass through these. They give what `Half` and `BFloat` do, with no branch, so they are
// vectorized.
constexpr int32_t kExponentShift = (127 - 15) << 23;
constexpr int32_t kFloatInfinity = 0x7F800000;

int32_t either(bool first, int32_t a, int32_t b) {
  const int32_t mask = -static_cast<int32_t>(first);
  return (a & mask) | (b & ~mask);
}

uint16_t half_of_float(int32_t bits) {
  const int32_t size = bits & std::numeric_limits<int32_t>::max();
  const int32_t normal = (size - kExponentShift + 0xFFF + ((size >> 13) & 1)) >> 13;  // Ties go to even.
  // Floats near a half are as far apart as subnormal halves are.
  const int32_t subnormal = std::bit_cast<int32_t>(std::bit_cast<float>(size) + 0.5F) - std::bit_cast<int32_t>(0.5F);
  const int32_t finite = either(size < std::bit_cast<int32_t>(0x1p-14F), subnormal, normal);
  const int32_t number = either(size < std::bit_cast<int32_t>(65520.0F), finite, 0x7C00);
  return static_cast<uint16_t>(((bits >> 16) & 0x8000) | either(size > kFloatInfinity, 0x7E00, number));
}

int32_t float_of_half(uint16_t half) {
  const int32_t size = half & 0x7FFF;
  const auto subnormal = std::bit_cast<int32_t>(static_cast<float>(size) * 0x1p-24F);
  const int32_t finite = either(size < 0x400, subnormal, (size << 13) + kExponentShift);
  const int32_t special = (size << 13) | kFloatInfinity | either(size > 0x7C00, 1 << 22, 0);  // A NaN is quiet.
  return ((half & 0x8000) << 16) | either(size < 0x7C00, finite, special);
}

int32_t float_of_bfloat(uint16_t bits) { return static_cast<int32_t>(uint32_t{bits} << 16); }

uint16_t bfloat_of_float(int32_t bits) {
  const auto wide = static_cast<uint32_t>(bits);
  const auto rounded = static_cast<int32_t>((wide + 0x7FFF + ((wide >> 16) & 1)) >> 16);
  return static_cast<uint16_t>(either((bits & std::numeric_limits<int32_t>::max()) > kFloatInfinity, 0x7FC0, rounded));
}

// At -O2 only a loop of a fixed length is vectorized.
template <class From, class To, To (*kConvert)(From)>
[[gnu::flatten]] void convert_bits(const std::byte* from, std::byte* to, int64_t count) {
  constexpr int64_t kRun = 64;
  std::array<From, kRun> given{};
  std::array<To, kRun> results;
  for (int64_t done = 0; done < count; done += kRun) {
    const int64_t run = std::min(kRun, count - done);
    std::memcpy(given.data(), from + done * sizeof(From), run * sizeof(From));
    for (int64_t i = 0; i < kRun; ++i) results[i] = kConvert(given[i]);
    std::memcpy(to + done * sizeof(To), results.data(), run * sizeof(To));
  }
}

template <class Wide>
void widen(DType from_type, const std::byte* from, int64_t from_stride, std::byte* to, int64_t count) {
  visit_type(from_type, [&]<class From>(From) { convert_run<From, Wide>(from, from_stride, to, count); });
}

template <class Wide>
void narrow(const std::byte* from, int64_t from_stride, DType to_type, std::byte* to, int64_t count) {
  visit_type(to_type, [&]<class To>(To) { convert_run<Wide, To>(from, from_stride, to, count); });
}

// Going through one wide type needs a loop for each type rather than for each pair of types.
template <class Wide>
void convert_through(DType from_type, const std::byte* from, int64_t from_stride, DType to_type, std::byte* to,
                     int64_t count) {
  if (to_type == dtype_of<Wide>()) return widen<Wide>(from_type, from, from_stride, to, count);
  if (from_type == dtype_of<Wide>()) return narrow<Wide>(from, from_stride, to_type, to, count);
  constexpr int64_t kRun = 256;
  std::array<std::byte, kRun * sizeof(Wide)> wide;
  for (int64_t done = 0; done < count; done += kRun) {
    const int64_t run = std::min(kRun, count - done);
    widen<Wide>(from_type, from + done * from_stride * (bit_width(from_type) / 8), from_stride, wide.data(), run);
    narrow<Wide>(wide.data(), 1, to_type, to + done * (bit_width(to_type) / 8), run);
  }
}

}  // namespace

void convert(DType from_type, const void* from, int64_t from_stride, DType to_type, void* to, int64_t count) {
  if (count == 0) return;
  const auto* source = static_cast<const std::byte*>(from);
  auto* target = static_cast<std::byte*>(to);
  if (from_type == to_type && from_stride == 1) {
    std::memcpy(to, from, byte_size(to_type, count));
  } else if (from_type == DType::kFloat32 && to_type == DType::kFloat16 && from_stride == 1) {
    convert_bits<int32_t, uint16_t, half_of_float>(source, target, count);
  } else if (from_type == DType::kFloat16 && to_type == DType::kFloat32 && from_stride == 1) {
    convert_bits<uint16_t, int32_t, float_of_half>(source, target, count);
  } else if (from_type == DType::kFloat32 && to_type == DType::kBFloat16 && from_stride == 1) {
    convert_bits<int32_t, uint16_t, bfloat_of_float>(source, target, count);
  } else if (from_type == DType::kBFloat16 && to_type == DType::kFloat32 && from_stride == 1) {
    convert_bits<uint16_t, int32_t, float_of_bfloat>(source, target, count);
  } else if (from_type == DType::kInt64 && to_type == DType::kFloat32) {
    convert_run<int64_t, float>(source, from_stride, target, count);  // Through a double it would round twice.
  } else if (from_type == DType::kUint64 && to_type == DType::kFloat32) {
    convert_run<uint64_t, float>(source, from_stride, target, count);
  } else if (is_floating(from_type) || is_floating(to_type)) {
    convert_through<double>(from_type, source, from_stride, to_type, target, count);
  } else {
    convert_through<int64_t>(from_type, source, from_stride, to_type, target, count);
  }
}

}  // namespace burnish
