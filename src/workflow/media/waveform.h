#pragma once

#include <cstdint>
#include <filesystem>
#include <span>

#include "base/tensor.h"

namespace burnish {

/// transformers' Wav2Vec2FeatureExtractor.
class Waveform {
 public:
  /// By the folder's preprocessor_config.json or processor_config.json. Fails when it has neither.
  explicit Waveform(const std::filesystem::path& folder);

  int64_t sample_rate() const { return rate_; }
  /// The input_values, [1, samples].
  Tensor values(std::span<const float> samples) const;

 private:
  int64_t rate_ = 0;
  bool normalizes_ = true;
};

}  // namespace burnish
