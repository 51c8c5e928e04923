#include <algorithm>
#include <cmath>
#include <cstring>
#include <numbers>

#include "base/arithmetic.h"
#include "workflow/media/audio.h"
#include "workflow/media/power_spectra.h"
#include "workflow/media/preprocessor.h"

namespace burnish {
namespace {

constexpr double kHighestFrequency = 8000;  // Whatever the sampling rate.
constexpr float kLeastPower = 1e-10F;
constexpr float kDynamicRange = 1e-8F;
// Far past any model's, so that a mistaken setting is named before it exhausts the memory.
constexpr int64_t kLargestSetting = int64_t{1} << 18;

// Slaney's scale is linear up to its knee, and logarithmic from there.
constexpr double kKneeHertz = 1000;
constexpr double kKneeMel = 15;
const double kMelStep = std::log(6.4) / 27;

double hertz_of(double mel) {
  return mel < kKneeMel ? mel * kKneeHertz / kKneeMel : kKneeHertz * std::exp(kMelStep * (mel - kKneeMel));
}

int64_t setting(const models::Config& value, int64_t fallback) {
  if (value.size(fallback) > kLargestSetting) value.refuse(text("at most {}", kLargestSetting));
  return value.size(fallback);
}

// Fills `part` with the signal from `start` on. That is `samples`, then silence up to `length`, mirrored at both ends.
void copy_mirrored(std::span<const float> samples, int64_t length, int64_t start, std::span<float> part) {
  for (int64_t index = 0; index < std::ssize(part); ++index) {
    int64_t at = std::abs(start + index);
    if (at >= length) at = 2 * (length - 1) - at;
    part[index] = at >= 0 && at < std::ssize(samples) ? samples[at] : 0;
  }
}

// Whisper's compression: the logarithm, no further than a fixed range below the largest, scaled to about -1 to 1.
void compress(std::span<float> powers) {
  float largest = 0;
  for (const float power : powers) largest = std::max(largest, power);
  const auto level = [](float power) { return std::log(power) * (std::numbers::log10e_v<float> / 4) + 1; };
  const float floor = std::max(largest * kDynamicRange, kLeastPower);
  const float lowest = level(floor);
  for (float& power : powers) power = power > floor ? level(power) : lowest;
}

}  // namespace

LogMel::LogMel(const std::filesystem::path& folder) {
  const models::Config settings = read_preprocessor(folder, Medium::kAudio);
  settings["feature_extractor_type"].allow_only("WhisperFeatureExtractor");
  for (const char* key : {"dither", "padding_value"}) {
    if (settings[key].truthy()) settings[key].refuse("0");
  }
  settings["padding_side"].allow_only("right");
  rate_ = setting(settings["sampling_rate"], 16000);
  hop_ = setting(settings["hop_length"], 160);
  window_samples_ = setting(settings["chunk_length"], 30) * rate_;
  const int64_t length = setting(settings["n_fft"], 400);
  if (length % 2 != 0 || !PowerSpectra::takes(length)) settings["n_fft"].refuse("an even product of 2, 3 and 5");

  for (int64_t index = 0; index < length; ++index) {
    const double angle = 2 * std::numbers::pi * static_cast<double>(index) / static_cast<double>(length);
    taper_.push_back(static_cast<float>((1 - std::cos(angle)) / 2));
  }

  // Triangles of equal area, each from the centre of the one before to that of the next.
  bands_.resize(setting(settings["feature_size"], 80));
  const double spacing =
      (kKneeMel + std::log(kHighestFrequency / kKneeHertz) / kMelStep) / static_cast<double>(bands_.size() + 1);
  const double resolution = static_cast<double>(rate_) / static_cast<double>(length);
  for (size_t index = 0; index < bands_.size(); ++index) {
    const auto edge = [&](size_t step) { return hertz_of(spacing * static_cast<double>(index + step)); };
    const double low = edge(0);
    const double centre = edge(1);
    const double high = edge(2);
    Band& band = bands_[index];
    band.first = static_cast<int64_t>(low / resolution) + 1;
    for (int64_t bin = band.first; bin <= length / 2 && static_cast<double>(bin) * resolution < high; ++bin) {
      const double hertz = static_cast<double>(bin) * resolution;
      const double height = std::min((hertz - low) / (centre - low), (high - hertz) / (high - centre));
      band.weights.push_back(static_cast<float>(height * 2 / (high - low)));
    }
  }
}

Tensor LogMel::window(std::span<const float> samples) const {
  return features(samples.first(std::min(std::ssize(samples), window_samples_)), window_samples_);
}

Tensor LogMel::whole(std::span<const float> samples) const { return features(samples, std::ssize(samples)); }

Tensor LogMel::features(std::span<const float> samples, int64_t length) const {
  const int64_t frames = length / hop_;
  const int64_t reach = std::ssize(taper_) / 2;
  Tensor result = Tensor::allocate(DType::kFloat32, {1, std::ssize(bands_), frames});
  const std::span<float> powers = result.elements<float>();
  std::ranges::fill(powers, 0.0F);

  PowerSpectra spectra(taper_);
  std::vector<float> edge((PowerSpectra::kFrames - 1) * hop_ + 2 * reach);
  // The frames past these hold only silence.
  const int64_t sounding = std::min(frames, ceil_div(std::ssize(samples) + reach, hop_));
  for (int64_t frame = 0; frame < sounding; frame += PowerSpectra::kFrames) {
    const int64_t start = frame * hop_ - reach;
    const bool inside = start >= 0 && start + std::ssize(edge) <= std::ssize(samples);
    if (!inside) copy_mirrored(samples, length, start, edge);
    const std::span<const PowerSpectra::Complex> spectrum = spectra.of(inside ? &samples[start] : edge.data(), hop_);
    const int64_t count = std::min(PowerSpectra::kFrames, frames - frame);
    float* row = &powers[frame];
    for (const Band& band : bands_) {
      Lanes sums[2] = {};
      for (int64_t index = 0; index < std::ssize(band.weights); ++index) {
        sums[0] += spectrum[band.first + index].real * band.weights[index];
        sums[1] += spectrum[band.first + index].imaginary * band.weights[index];
      }
      std::memcpy(row, sums, count * sizeof(float));
      row += frames;
    }
  }
  compress(powers);
  return result;
}

}  // namespace burnish
