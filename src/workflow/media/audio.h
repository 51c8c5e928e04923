#pragma once

// Audio files as samples, and samples as Whisper's features.
#include <cstdint>
#include <filesystem>
#include <span>
#include <vector>

#include "base/tensor.h"
#include "workflow/host/host.h"

namespace burnish {

/// A file's channels, averaged, with `rate` samples in a second and full scale at 1. Never empty. Plain WAV needs no
/// help from the host.
std::vector<float> read_audio(Host& host, const std::filesystem::path& file, int64_t rate);

/// transformers' WhisperFeatureExtractor. Threads may share one.
class LogMel {
 public:
  /// By the folder's preprocessor_config.json or processor_config.json. Fails when it has neither.
  explicit LogMel(const std::filesystem::path& folder);

  int64_t sample_rate() const { return rate_; }
  /// The samples from one frame to the next, and those in one window: 10 ms and 30 s.
  int64_t hop() const { return hop_; }
  int64_t window_samples() const { return window_samples_; }

  /// The input_features [1, bins, frames] of the first `window_samples()`, with silence after fewer.
  Tensor window(std::span<const float> samples) const;
  /// The same with a frame for every whole hop, and one floor for all: what transformers cuts long audio's windows
  /// from.
  Tensor whole(std::span<const float> samples) const;

 private:
  /// The weights of a run of frequencies.
  struct Band {
    int64_t first = 0;
    std::vector<float> weights;
  };

  /// Of `samples`, followed by silence up to `length`.
  Tensor features(std::span<const float> samples, int64_t length) const;

  int64_t rate_ = 0;
  int64_t hop_ = 0;
  int64_t window_samples_ = 0;
  std::vector<float> taper_;
  std::vector<Band> bands_;
};

}  // namespace burnish
