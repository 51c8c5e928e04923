#pragma once

// What the operators that read between the pixels of an image share.
#include <cmath>

#include "ir/ops/indices.h"

namespace burnish::ops {

/// One index along an axis, and its share of a sample.
template <class Real>
struct Tap {
  int64_t index;
  Real weight;
};

/// A tensor's elements as `Real`: its own where they are of that type, and else a copy.
template <class Real>
class Reals {
 public:
  explicit Reals(const TensorView& view)
      : tensor_(!view.present() || view.dtype == dtype_of<Real>() ? Tensor::borrow(view)
                                                                  : Tensor::cast_of(view, dtype_of<Real>())) {}

  Real* data() const { return static_cast<Real*>(tensor_.data); }
  Real& operator[](int64_t position) const { return data()[position]; }

 private:
  Tensor tensor_;
};

/// Turns a point into the pixels that it is interpolated from.
template <class Real>
class Sampler {
 public:
  enum class Mode : uint8_t { kLinear, kNearest, kCubic };
  enum class Padding : uint8_t { kZeros, kBorder, kReflection };

  Sampler() = default;
  explicit Sampler(const Attributes& attributes)
      : mode_(static_cast<Mode>(choice_of(attributes, "mode", {"linear", "nearest", "cubic"}))),
        padding_(static_cast<Padding>(choice_of(attributes, "padding_mode", {"zeros", "border", "reflection"}))),
        aligned_(attributes.integer("align_corners") != 0) {}

  /// From [-1, 1] to pixels.
  Real denormalized(Real at, int64_t size) const {
    return aligned_ ? (at + 1) / 2 * static_cast<Real>(size - 1) : ((at + 1) * static_cast<Real>(size) - 1) / 2;
  }

  void start() { taps_.assign(1, {0, 1}); }

  /// Takes the point's next coordinate, in pixels, from the outermost axis in.
  void add_axis(Real at, int64_t size) {
    // Past this no real has a fraction, and an index still fits. A NaN is outside too.
    constexpr Real kFar = 0x1p53;
    at = std::isnan(at) ? -kFar : std::clamp(at, -kFar, kFar);
    outer_.swap(taps_);
    taps_.clear();
    if (mode_ == Mode::kNearest) return add_pixel(static_cast<int64_t>(std::nearbyint(at)), 1, size);
    const auto low = static_cast<int64_t>(std::floor(at));
    const Real fraction = at - std::floor(at);
    const int reach = mode_ == Mode::kCubic ? 2 : 1;
    for (int step = 1 - reach; step <= reach; ++step) {
      add_pixel(low + step, weight_at(std::abs(fraction - static_cast<Real>(step))), size);
    }
  }

  Real sample(const Real* plane) const {
    Real sum = 0;
    for (const auto [index, weight] : taps_) sum += weight * plane[index];
    return sum;
  }

 private:
  Real weight_at(Real distance) const {
    constexpr Real kA = -0.75;  // Of Keys' cubic kernel.
    if (mode_ == Mode::kLinear) return 1 - distance;
    if (distance <= 1) return ((kA + 2) * distance - (kA + 3)) * distance * distance + 1;
    return (((distance - 5) * distance + 8) * distance - 4) * kA;
  }

  void add_pixel(int64_t index, Real weight, int64_t size) {
    if (index < 0 || index >= size) {
      if (padding_ == Padding::kZeros) return;
      index =
          padding_ == Padding::kBorder || size == 1 ? std::clamp<int64_t>(index, 0, size - 1) : reflected(index, size);
    }
    for (const Tap<Real>& tap : outer_) taps_.push_back({tap.index * size + index, tap.weight * weight});
  }

  // The mirror is in the middle of the last pixel where corners are aligned, and else at its edge.
  int64_t reflected(int64_t index, int64_t size) const {
    const int64_t period = 2 * (aligned_ ? size - 1 : size);
    const int64_t phase = (index % period + period) % period;
    return phase < size ? phase : period - phase - (aligned_ ? 0 : 1);
  }

  Mode mode_ = Mode::kLinear;
  Padding padding_ = Padding::kZeros;
  bool aligned_ = false;
  std::vector<Tap<Real>> taps_;
  std::vector<Tap<Real>> outer_;
};

/// A reference that computes in float64 for that type, and in float32 for the others. Both fill their last argument.
template <void (*ComputeFloats)(const Invocation&, float*), void (*ComputeDoubles)(const Invocation&, double*)>
void run_in_reals(const Invocation& call) {
  const TensorView& output = call.outputs[0];
  if (output.dtype == DType::kFloat64) return ComputeDoubles(call, static_cast<double*>(output.data));
  if (output.dtype == DType::kFloat32) return ComputeFloats(call, static_cast<float*>(output.data));
  std::vector<float> results(output.count());
  ComputeFloats(call, results.data());
  convert(DType::kFloat32, results.data(), 1, output.dtype, output.data, output.count());
}

/// Fails unless `type` is floating-point, with a batch, channels and `axes` more axes, none of them empty.
inline void expect_image(const TensorType& type, int64_t axes) {
  expect_floating(type);
  expect_rank(type, 2 + axes);
  if (std::count(type.dims().begin() + 2, type.dims().end(), Dim(0)) > 0) fail("{} has no pixels to sample", type);
}

}  // namespace burnish::ops
