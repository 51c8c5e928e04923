#include "workflow/media/waveform.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "workflow/media/preprocessor.h"

namespace burnish {

Waveform::Waveform(const std::filesystem::path& folder) {
  const models::Config settings = read_preprocessor(folder, Medium::kAudio);
  settings["feature_extractor_type"].allow_only("Wav2Vec2FeatureExtractor");
  if (settings["feature_size"].size(1) != 1) settings["feature_size"].refuse("1");
  rate_ = settings["sampling_rate"].size(16000);
  normalizes_ = settings["do_normalize"].flag(true);
}

Tensor Waveform::values(std::span<const float> samples) const {
  constexpr double kEpsilon = 1e-7;
  double mean = 0;
  double scale = 1;
  if (normalizes_) {
    const auto count = static_cast<double>(samples.size());
    mean = std::accumulate(samples.begin(), samples.end(), 0.0) / count;
    double squares = 0;
    for (const float sample : samples) squares += (sample - mean) * (sample - mean);
    scale = 1 / std::sqrt(squares / count + kEpsilon);
  }
  Tensor result = Tensor::allocate(DType::kFloat32, {1, std::ssize(samples)});
  std::ranges::transform(samples, result.elements<float>().begin(),
                         [&](float sample) { return static_cast<float>((sample - mean) * scale); });
  return result;
}

}  // namespace burnish
