#include "measure/comparison.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/convert.h"
#include "base/format.h"

namespace burnish {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr int64_t kRun = 1024;

Difference describe(double error, const TensorView& expected, const TensorView& actual, int64_t index) {
  const auto element = [&](const TensorView& tensor) {
    return is_floating(tensor.dtype) ? text("{:.7g}", tensor.real_at(index)) : std::to_string(tensor.integer_at(index));
  };
  return {error, text("is {} at {}, not {}", element(actual), place_of(expected.shape, index), element(expected)),
          index};
}

Difference compare_exactly(const TensorView& expected, const TensorView& actual) {
  const int64_t size = expected.size_bytes();
  const int64_t same =
      std::mismatch(expected.bytes(), expected.bytes() + size, actual.bytes()).first - expected.bytes();
  if (same == size) return {};
  return describe(kInfinity, expected, actual, same * 8 / bit_width(expected.dtype));
}

// Branchless and of a fixed length, so that it is vectorized: every weight of a model passes through here.
bool is_finite_run(const std::byte* floats) {
  constexpr uint32_t kExponent = 0x7F800000;
  uint32_t found = 0;
  for (int64_t i = 0; i < kRun; ++i) {
    uint32_t bits = 0;
    std::memcpy(&bits, floats + i * sizeof(bits), sizeof(bits));
    found |= static_cast<uint32_t>((bits & kExponent) == kExponent);
  }
  return found == 0;
}

}  // namespace

Difference compare(const TensorView& expected, const TensorView& actual) {
  if (expected.dtype != actual.dtype || expected.shape != actual.shape) {
    return {kInfinity, text("is {}{}, not {}{}", actual.dtype, actual.shape, expected.dtype, expected.shape)};
  }
  if (!is_floating(expected.dtype)) return compare_exactly(expected, actual);
  double largest = 0;
  double worst = 0;
  int64_t worst_index = 0;
  std::vector<double> wanted;
  std::vector<double> found;
  for (int64_t first = 0, count = expected.count(); first < count; first += kRun) {
    wanted.clear();
    found.clear();
    append_elements(expected, first, std::min(kRun, count - first), wanted);
    append_elements(actual, first, std::ssize(wanted), found);
    for (int64_t i = 0; i < std::ssize(wanted); ++i) {
      if (std::isfinite(wanted[i])) largest = std::max(largest, std::abs(wanted[i]));
      const bool same = wanted[i] == found[i] || (std::isnan(wanted[i]) && std::isnan(found[i]));
      const double error = same ? 0 : std::abs(wanted[i] - found[i]);
      if (!std::isfinite(error)) return describe(kInfinity, expected, actual, first + i);
      if (error > worst) {
        worst = error;
        worst_index = first + i;
      }
    }
  }
  if (worst == 0) return {};
  return describe(worst / largest, expected, actual, worst_index);
}

Extents place_of(const Extents& shape, int64_t index) {
  Extents place = shape;
  for (int axis = 0; axis < shape.rank(); ++axis)
    place[axis] = index / shape.count(axis + 1, shape.rank()) % shape[axis];
  return place;
}

bool holds_nan(const TensorView& tensor) {
  if (!find_non_finite(tensor)) return false;
  for (int64_t index = 0; index < tensor.count(); ++index) {
    if (std::isnan(tensor.real_at(index))) return true;
  }
  return false;
}

std::optional<std::string> find_non_finite(const TensorView& tensor) {
  if (!is_floating(tensor.dtype)) return std::nullopt;
  std::vector<double> values;
  for (int64_t first = 0, count = tensor.count(); first < count; first += kRun) {
    const int64_t length = std::min(kRun, count - first);
    const bool quick = tensor.dtype == DType::kFloat32 && length == kRun;
    if (quick && is_finite_run(tensor.bytes() + first * sizeof(float))) continue;
    values.clear();
    append_elements(tensor, first, length, values);
    const auto found = std::ranges::find_if(values, [](double value) { return !std::isfinite(value); });
    if (found != values.end()) return std::isnan(*found) ? "NaN" : "an infinity";
  }
  return std::nullopt;
}

void append_elements(const TensorView& tensor, int64_t first, int64_t count, std::vector<double>& values) {
  values.resize(values.size() + count);
  convert(tensor.dtype, tensor.bytes() + byte_size(tensor.dtype, first), 1, DType::kFloat64,
          values.data() + values.size() - count, count);
}

}  // namespace burnish
