#include "base/minifloat.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.h"

namespace burnish {
namespace {

constexpr int kNoCode = -1;
constexpr int kPowerBias = 127;
constexpr uint8_t kPowerNan = 0xFF;

// The codes are without their sign, except that NaN may take the place of negative zero.
struct Format {
  int sign;
  int mantissa_bits;
  int bias;
  int largest;
  int infinity;
  int nan;
};

Format format_of(DType dtype) {
  switch (dtype) {
    case DType::kFloat8E4M3FN: return {0x80, 3, 7, 0x7E, kNoCode, 0x7F};
    case DType::kFloat8E4M3FNUZ: return {0x80, 3, 8, 0x7F, kNoCode, 0x80};
    case DType::kFloat8E5M2: return {0x80, 2, 15, 0x7B, 0x7C, 0x7E};
    case DType::kFloat8E5M2FNUZ: return {0x80, 2, 16, 0x7F, kNoCode, 0x80};
    case DType::kFloat6E2M3: return {0x20, 3, 1, 0x1F, kNoCode, kNoCode};
    case DType::kFloat6E3M2: return {0x20, 2, 3, 0x1F, kNoCode, kNoCode};
    case DType::kFloat4E2M1: return {0x08, 1, 1, 0x07, kNoCode, kNoCode};
    default: fail("{} is not a small floating-point type", dtype);
  }
}

uint8_t encode_power_of_two(double value, Narrowing narrowing) {
  if (std::isnan(value)) return kPowerNan;
  const uint8_t overflow = narrowing.saturate ? 2 * kPowerBias : kPowerNan;
  if (std::isinf(value)) return overflow;
  if (value == 0) return 0;
  int exponent = std::ilogb(value);
  const double significand = std::scalbn(std::abs(value), -exponent);
  if (narrowing.rounding == Narrowing::Rounding::kUp && significand > 1) ++exponent;
  if (narrowing.rounding == Narrowing::Rounding::kNearest && significand >= 1.5) ++exponent;
  return exponent > kPowerBias ? overflow : static_cast<uint8_t>(std::max(exponent + kPowerBias, 0));
}

// It may be past the format's largest code.
int round_magnitude(const Format& format, double magnitude) {
  if (std::isinf(magnitude)) return format.largest + 1;
  // A mantissa that rounds up to the next power of two carries into the exponent, as it should.
  const int exponent = std::max(std::ilogb(magnitude), 1 - format.bias);
  const auto mantissa = static_cast<int>(std::nearbyint(std::scalbn(magnitude, format.mantissa_bits - exponent)));
  return ((exponent + format.bias - 1) << format.mantissa_bits) + mantissa;
}

}  // namespace

double decode_minifloat(DType dtype, uint8_t code) {
  using Limits = std::numeric_limits<double>;
  if (dtype == DType::kFloat8E8M0) return code == kPowerNan ? Limits::quiet_NaN() : std::scalbn(1.0, code - kPowerBias);
  const Format format = format_of(dtype);
  if (code == format.nan) return Limits::quiet_NaN();
  const int magnitude = code & (format.sign - 1);
  const int exponent = std::max(magnitude >> format.mantissa_bits, 1);
  const int significand = magnitude - ((exponent - 1) << format.mantissa_bits);
  double value = std::scalbn(significand, exponent - format.bias - format.mantissa_bits);
  if (magnitude > format.largest) value = magnitude == format.infinity ? Limits::infinity() : Limits::quiet_NaN();
  return (code & format.sign) != 0 ? -value : value;
}

uint8_t encode_minifloat(DType dtype, double value, Narrowing narrowing) {
  if (dtype == DType::kFloat8E8M0) return encode_power_of_two(value, narrowing);
  const Format format = format_of(dtype);
  const int sign = std::signbit(value) ? format.sign : 0;
  if (std::isnan(value)) return static_cast<uint8_t>(format.nan == kNoCode ? format.sign : sign | format.nan);
  int magnitude = round_magnitude(format, std::abs(value));
  if (magnitude == 0 && format.nan == format.sign) return 0;
  if (magnitude > format.largest) {
    const int special = format.infinity != kNoCode ? format.infinity : format.nan;
    magnitude = narrowing.saturate || special == kNoCode ? format.largest : special;
  }
  return static_cast<uint8_t>(sign | magnitude);
}

}  // namespace burnish
