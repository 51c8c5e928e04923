#include "measure/calibration.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "measure/histogram.h"

namespace burnish {
namespace {

constexpr std::array<std::string_view, 3> kNames = {"minmax", "percentile", "entropy"};

// At each end: the 99.999th percentile, as in ONNX Runtime's calibrator.
constexpr double kTail = 1e-5;

std::span<const float> adjusted(std::span<const float> elements, const Calibrated& value, std::vector<float>& buffer) {
  if (value.offsets.empty() && value.factors.empty()) return elements;
  buffer.assign(elements.begin(), elements.end());
  const auto apply = [&](const std::vector<float>& operands, auto operation) {
    for (auto row = buffer.begin(); !operands.empty() && row != buffer.end(); row += std::ssize(operands)) {
      std::transform(row, row + std::ssize(operands), operands.begin(), row, operation);
    }
  };
  apply(value.offsets, std::minus());
  apply(value.factors, std::multiplies());
  return buffer;
}

ValueRange range_of(const Histogram& histogram, Calibration calibration) {
  switch (calibration) {
    case Calibration::kPercentile: return histogram.range_without_tails(kTail);
    case Calibration::kEntropy: return histogram.range_of_least_divergence();
    case Calibration::kMinMax: break;
  }
  return histogram.whole_range();
}

}  // namespace

Calibration calibration_named(std::string_view name) {
  const auto found = std::ranges::find(kNames, name);
  if (found == kNames.end()) fail("there is no calibration '{}'; the choices are: {}", name, join(kNames));
  return static_cast<Calibration>(found - kNames.begin());
}

std::string to_string(Calibration calibration) { return std::string(kNames[static_cast<size_t>(calibration)]); }

ValueRange whole_range_of(const Calibrated& value, std::span<const float> rows) {
  std::vector<float> buffer;
  Histogram histogram;
  const ValueRange range = finite_range(adjusted(rows, value, buffer));
  histogram.add(std::array{range.low, range.high});
  return histogram.whole_range();
}

std::vector<ValueRange> calibrate(const Graph& graph, std::span<const Calibrated> values, const BatchStream& batches,
                                  Calibration calibration, const TapOptions& options) {
  if (values.empty()) return {};
  // A value is tapped once, however many ways it is wanted.
  Values tapped(values.size());
  std::ranges::transform(values, tapped.begin(), &Calibrated::value);
  std::ranges::sort(tapped);
  tapped.erase(std::ranges::unique(tapped).begin(), tapped.end());
  std::vector<Histogram> histograms(values.size());
  std::vector<float> buffer;
  tap_values(graph, tapped, batches, options, [&](size_t tap, const TensorView& tensor) {
    for (size_t index = 0; index < values.size(); ++index) {
      if (values[index].value != tapped[tap]) continue;
      const std::span<const float> elements = adjusted(tensor.elements<float>(), values[index], buffer);
      if (calibration != Calibration::kMinMax) {
        histograms[index].add(elements);
      } else {
        const ValueRange range = finite_range(elements);
        histograms[index].add(std::array{range.low, range.high});
      }
    }
  });
  std::vector<ValueRange> ranges(values.size());
  std::ranges::transform(histograms, ranges.begin(),
                         [&](const Histogram& each) { return range_of(each, calibration); });
  return ranges;
}

}  // namespace burnish
