#include "workflow/media/audio.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "base/mapped_file.h"
#include "workflow/media/resample.h"
#include "workflow/media/wav.h"

namespace burnish {
namespace {

constexpr int64_t kLowestRate = 1'000;
constexpr int64_t kHighestRate = 768'000;

Sound decode_on_host(Host& host, const std::filesystem::path& file) {
  const auto [frames, rate] = host.read_audio(file);
  const int64_t channels = frames.shape[1];
  Sound sound{.samples = std::vector<float>(frames.shape[0]), .rate = rate};
  const float* next = frames.elements<float>().data();
  for (float& sample : sound.samples) {
    sample = std::accumulate(next, next + channels, 0.0F) / static_cast<float>(channels);
    next += channels;
  }
  return sound;
}

}  // namespace

std::vector<float> read_audio(Host& host, const std::filesystem::path& file, int64_t rate) {
  const MappedFile mapped(file);
  return with_context(text("'{}'", file), [&] {
    if (mapped.size() == 0) fail("the file is empty");
    std::optional<Sound> plain = decode_wav(mapped.bytes());
    Sound sound = plain ? std::move(*plain) : decode_on_host(host, file);
    if (sound.samples.empty()) fail("the audio has no samples");
    if (!std::ranges::all_of(sound.samples, [](float sample) { return std::isfinite(sample); })) {
      fail("the audio has a sample that is not a finite number");
    }
    for (const int64_t each : {sound.rate, rate}) {
      if (each < kLowestRate || each > kHighestRate) {
        fail("a sampling rate of {} Hz is not supported; supported: {} to {}", each, kLowestRate, kHighestRate);
      }
    }
    return sound.rate == rate ? std::move(sound.samples) : resample(sound.samples, sound.rate, rate);
  });
}

}  // namespace burnish
