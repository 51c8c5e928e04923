// Windows and filter banks for spectra.
#include <cmath>
#include <numbers>

#include "ir/ops/cast.h"
#include "ir/ops/families.h"
#include "ir/ops/operands.h"

namespace burnish::ops {
namespace {

DType output_type(const TypeQuery& query, size_t /*output*/) {
  return dtype_attribute(query.attributes, "output_datatype");
}

Types infer_window(const TypeQuery& query) { return {{output_type(query, 0), Shape{single_integer(query, 0)}}}; }

void fill_window(const Invocation& call, double constant, double first_harmonic, double second_harmonic) {
  const int64_t size = call.outputs[0].count();
  const auto period = static_cast<double>(call.attributes.integer("periodic") != 0 ? size : size - 1);
  for (int64_t i = 0; i < size; ++i) {
    const double angle = 2 * std::numbers::pi * static_cast<double>(i) / period;
    Line<double>{call.outputs[0], 0, 1}.store(
        i, constant - first_harmonic * std::cos(angle) + second_harmonic * std::cos(2 * angle));
  }
}

void run_hann(const Invocation& call) { fill_window(call, 0.5, 0.5, 0); }
void run_blackman(const Invocation& call) { fill_window(call, 0.42, 0.5, 0.08); }
void run_hamming(const Invocation& call) {
  fill_window(call, call.attributes.real("alpha"), call.attributes.real("beta"), 0);
}

Operator window(std::string_view name, void (*reference)(const Invocation&), Attributes attributes = {}) {
  attributes.set("output_datatype", 1);
  attributes.set("periodic", 1);
  return {.name = name,
          .attributes = std::move(attributes),
          .infer = infer_window,
          .reference = reference,
          .element_type = output_type};
}

enum MelInput : uint8_t { kBands, kDftLength, kSampleRate, kLowHertz, kHighHertz, kMelInputCount };

Types infer_mel(const TypeQuery& query) {
  for (size_t input = 0; input < kMelInputCount; ++input) single_integer(query, input);  // For its check.
  return {{output_type(query, 0),
           Shape{single_integer(query, kDftLength).floor_divided(2) + 1, single_integer(query, kBands)}}};
}

// Triangles whose corners are evenly spaced in log(1 + hertz / 700), and then rounded down to a bin.
void run_mel(const Invocation& call) {
  constexpr double kKneeHertz = 700;
  const auto setting = [&](MelInput input) { return call.inputs[input].real_at(0); };
  const TensorView& output = call.outputs[0];
  const int64_t bins = output.shape[0];
  const int64_t bands = output.shape[1];
  const double low = std::log1p(setting(kLowHertz) / kKneeHertz);
  const double step = (std::log1p(setting(kHighHertz) / kKneeHertz) - low) / static_cast<double>(bands + 2);
  const auto corner = [&](int64_t index) {
    const double hertz = kKneeHertz * std::expm1(low + step * static_cast<double>(index));
    const double bin = std::floor((setting(kDftLength) + 1) * hertz / setting(kSampleRate));
    if (!(bin >= 0 && bin <= static_cast<double>(bins))) fail("{} Hz is outside the spectrum", hertz);
    return bin;
  };
  for (int64_t band = 0; band < bands; ++band) {
    const double left = corner(band);
    const double peak = corner(band + 1);
    const double right = corner(band + 2);
    for (int64_t bin = 0; bin < bins; ++bin) {
      const auto x = static_cast<double>(bin);
      double weight = x == peak ? 1 : 0;
      if (left < x && x < peak) weight = (x - left) / (peak - left);
      if (peak < x && x < right) weight = (right - x) / (right - peak);
      Line<double>{output, band, bands}.store(bin, weight);
    }
  }
}

}  // namespace

std::vector<Operator> signal_weights() {
  return {
      window("HannWindow", run_hann),
      window("BlackmanWindow", run_blackman),
      window("HammingWindow", run_hamming, {{"alpha", 0.54F}, {"beta", 0.46F}}),
      {.name = "MelWeightMatrix",
       .min_inputs = kMelInputCount,
       .max_inputs = kMelInputCount,
       .attributes = {{"output_datatype", 1}},
       .infer = infer_mel,
       .reference = run_mel,
       .element_type = output_type},
  };
}

}  // namespace burnish::ops
