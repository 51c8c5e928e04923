// A signal's last axis holds its real part, and its imaginary part if it has one.
#include <complex>
#include <numbers>

#include "base/interrupt.h"
#include "ir/ops/families.h"
#include "ir/ops/operands.h"

namespace burnish::ops {
namespace {

using Complex = std::complex<double>;
using Signal = std::vector<Complex>;

// A mixed-radix FFT. Its time is the length times the sum of the length's prime factors.
class Transform {
 public:
  Transform(int64_t length, bool inverse) : roots_(length), result_(length), terms_(length) {
    const double step = (inverse ? 2 : -2) * std::numbers::pi / static_cast<double>(length);
    for (int64_t i = 0; i < length; ++i) roots_[i] = std::polar(1.0, step * static_cast<double>(i));
  }

  /// Not scaled.
  const Signal& of(const Signal& signal) {
    split(signal.data(), 1, result_.data(), std::ssize(roots_));
    return result_;
  }

 private:
  void split(const Complex* input, int64_t stride, Complex* output, int64_t length) {
    if (length == 1) {
      *output = *input;
      return;
    }
    int64_t radix = 2;
    while (length % radix != 0) ++radix;
    const int64_t part = length / radix;
    for (int64_t r = 0; r < radix; ++r) split(input + r * stride, stride * radix, output + r * part, part);
    for (int64_t k = 0; k < part; ++k) {
      for (int64_t r = 0; r < radix; ++r) terms_[r] = output[r * part + k];
      for (int64_t bin = k; bin < length; bin += part) {
        if (part == 1) check_interrupt();
        output[bin] = terms_[0];
        for (int64_t r = 1; r < radix; ++r) output[bin] += terms_[r] * roots_[r * bin % length * stride];
      }
    }
  }

  Signal roots_;
  Signal result_;
  Signal terms_;
};

Complex load(const TensorView& signal, int64_t index) {
  std::array<double, 2> parts{};
  Line<double>{signal, index * signal.shape.back(), 1}.load(0, signal.shape.back(), parts.data());
  return {parts[0], parts[1]};
}

void store(const TensorView& signal, int64_t index, Complex value) {
  const Line<double> parts{signal, index * signal.shape.back(), 1};
  parts.store(0, value.real());
  if (signal.shape.back() == 2) parts.store(1, value.imag());
}

void check_signal(const TensorType& signal) {
  expect_floating(signal);
  const auto parts = signal.dim(-1).value();
  if (parts && parts != 1 && parts != 2) fail("expected a last axis of size 1 or 2, got {}", signal);
}

void expect_positive(const Dim& size, std::string_view what) {
  if (size.value() && *size.value() < 1) fail("{} must be positive, not {}", what, size);
}

// DFT(signal, length?, axis?)
Types infer_dft(const TypeQuery& query) {
  const TensorType& signal = query.inputs[0];
  const bool onesided = query.attributes.integer("onesided") != 0;
  const bool to_real = onesided && query.attributes.integer("inverse") != 0;
  check_signal(signal);
  Shape shape = signal.dims();
  const auto given_axis = query.inputs[2].present() ? single_integer(query, 2).value() : -2;
  if (given_axis) {
    const int64_t axis = normalize_axis(*given_axis, signal.rank());
    if (axis == signal.rank() - 1) fail("the last axis holds the parts of a number, and cannot be transformed");
    Dim length = to_real ? (shape[axis] - 1) * 2 : shape[axis];
    if (query.inputs[1].present()) length = single_integer(query, 1);
    expect_positive(length, "the length");
    shape[axis] = onesided && !to_real ? length.floor_divided(2) + 1 : length;
  } else {
    std::ranges::fill(shape, Dim::unknown());
  }
  shape.back() = to_real ? 1 : 2;
  return {{signal.dtype, shape}};
}

void run_dft(const Invocation& call) {
  const TensorView& input = call.inputs[0];
  const TensorView& output = call.outputs[0];
  const int rank = input.shape.rank();
  const bool inverse = call.attributes.integer("inverse") != 0;
  const bool to_real = inverse && call.attributes.integer("onesided") != 0;
  const int64_t axis = normalize_axis(call.inputs[2].present() ? call.inputs[2].integer_at(0) : -2, rank);
  const int64_t size = input.shape[axis];
  const int64_t bins = output.shape[axis];
  int64_t length = to_real ? bins : size;
  if (call.inputs[1].present()) length = call.inputs[1].integer_at(0);
  const int64_t inner = input.shape.count(axis + 1, rank - 1);
  Transform transform(length, inverse);
  Signal signal(length);
  for (int64_t line = 0; line < input.shape.count(0, axis) * inner; ++line) {
    const auto place = [&](int64_t i, int64_t count) { return (line / inner * count + i) * inner + line % inner; };
    for (int64_t i = 0; i < length; ++i) {
      if (to_real && i > length / 2) {
        signal[i] = std::conj(signal[length - i]);
      } else {
        signal[i] = i < size ? load(input, place(i, size)) : 0;
      }
    }
    const Signal& spectrum = transform.of(signal);
    for (int64_t i = 0; i < bins; ++i)
      store(output, place(i, bins), spectrum[i] / static_cast<double>(inverse ? length : 1));
  }
}

// STFT(signal [batch, length, parts], step, window?, frame_length?)
Types infer_stft(const TypeQuery& query) {
  const TensorType& signal = query.inputs[0];
  const TensorType& window = query.inputs[2];
  check_signal(signal);
  expect_rank(signal, 3);
  const Dim step = single_integer(query, 1);
  Dim length = window.present() ? window.dim(0) : signal.dim(1);
  if (query.inputs[3].present()) length = single_integer(query, 3);
  if (window.present()) expect_shape(window, {length});
  expect_positive(step, "the step");
  expect_positive(length, "the frame length");
  const Dim frames = step.value() ? (signal.dim(1) - length).floor_divided(*step.value()) + 1 : Dim::unknown();
  expect_positive(frames, "the number of frames");
  const Dim bins = query.attributes.integer("onesided") != 0 ? length.floor_divided(2) + 1 : length;
  return {{signal.dtype, Shape{signal.dim(0), frames, bins, 2}}};
}

void run_stft(const Invocation& call) {
  const TensorView& input = call.inputs[0];
  const TensorView& window = call.inputs[2];
  const Extents& shape = call.outputs[0].shape;
  const int64_t step = call.inputs[1].integer_at(0);
  int64_t length = window.present() ? window.count() : input.shape[1];
  if (call.inputs[3].present()) length = call.inputs[3].integer_at(0);
  std::vector<double> weights(length, 1);
  if (window.present()) Line<double>{window, 0, 1}.load(0, length, weights.data());
  Transform transform(length, false);
  Signal signal(length);
  for (int64_t frame = 0; frame < shape[0] * shape[1]; ++frame) {
    const int64_t start = frame / shape[1] * input.shape[1] + frame % shape[1] * step;
    for (int64_t i = 0; i < length; ++i) signal[i] = load(input, start + i) * weights[i];
    const Signal& spectrum = transform.of(signal);
    for (int64_t i = 0; i < shape[2]; ++i) store(call.outputs[0], frame * shape[2] + i, spectrum[i]);
  }
}

}  // namespace

std::vector<Operator> fourier() {
  return {
      {.name = "DFT",
       .max_inputs = 3,
       .attributes = {{"inverse", 0}, {"onesided", 0}},
       .infer = infer_dft,
       .reference = run_dft},
      {.name = "STFT",
       .min_inputs = 2,
       .max_inputs = 4,
       .attributes = {{"onesided", 1}},
       .infer = infer_stft,
       .reference = run_stft},
  };
}

}  // namespace burnish::ops
