#include "workflow/media/wav.h"

#include <algorithm>
#include <cstring>
#include <string_view>

#include "base/error.h"

namespace burnish {
namespace {

using Bytes = std::span<const std::byte>;

constexpr uint16_t kIntegers = 1;
constexpr uint16_t kFloats = 3;
constexpr uint16_t kExtensible = 0xFFFE;
constexpr size_t kFileHeader = 12;
constexpr size_t kChunkHeader = 8;
// A program that writes to a pipe cannot go back to the header, and leaves a size near 2^31 or 2^32 there, or zero.
constexpr uint64_t kPlaceholderSize = 0x7FFF0000;

struct Chunks {
  Bytes format;
  std::optional<Bytes> data;
};

template <class T>
T load(const std::byte* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof(T));
  return value;
}

template <class T>
T field(Bytes chunk, size_t offset) {
  if (offset + sizeof(T) > chunk.size()) fail("the WAV header is cut short");
  return load<T>(chunk.data() + offset);
}

std::string_view tag(Bytes file, size_t offset) { return {reinterpret_cast<const char*>(file.data() + offset), 4}; }

Chunks find_chunks(Bytes file) {
  const bool finished = field<uint32_t>(file, 4) + kChunkHeader == file.size();
  Chunks chunks;
  uint64_t long_size = 0;
  for (size_t offset = kFileHeader; offset + kChunkHeader <= file.size() && (chunks.format.empty() || !chunks.data);) {
    const std::string_view name = tag(file, offset);
    const Bytes rest = file.subspan(offset + kChunkHeader);
    uint64_t size = field<uint32_t>(file, offset + 4);
    if (name == "ds64") long_size = field<uint64_t>(rest, 8);
    if (name == "fmt ") chunks.format = rest.first(std::min<uint64_t>(size, rest.size()));
    if (name == "data") {
      if (long_size > 0) {
        size = long_size;
      } else if (!finished && size == 0) {
        size = rest.size();
      } else if (size >= kPlaceholderSize) {
        size = std::min<uint64_t>(size, rest.size());
      }
      if (size > rest.size()) fail("the WAV file is truncated: it has {} of its {} bytes of audio", rest.size(), size);
      chunks.data = rest.first(size);
    }
    offset += kChunkHeader + size;
    // Not every program pads a chunk to an even size.
    if (size % 2 == 1 && offset < file.size() && file[offset] == std::byte{0}) ++offset;
  }
  return chunks;
}

float unsigned_byte(const std::byte* bytes) { return static_cast<float>(load<uint8_t>(bytes) - 128) / 128; }

// Samples of fewer bits than their bytes hold are in the high ones.
template <size_t Width>
float signed_integer(const std::byte* bytes) {
  uint32_t bits = 0;
  std::memcpy(&bits, bytes, Width);
  return static_cast<float>(static_cast<int32_t>(bits << (32 - 8 * Width))) * 0x1p-31F;
}

template <class T>
float floating(const std::byte* bytes) {
  return static_cast<float>(load<T>(bytes));
}

template <size_t Width, float (*Decode)(const std::byte*)>
std::vector<float> mix(Bytes data, size_t channels) {
  std::vector<float> samples(data.size() / (Width * channels));
  const std::byte* next = data.data();
  for (float& sample : samples) {
    for (size_t channel = 0; channel < channels; ++channel, next += Width) sample += Decode(next);
    sample /= static_cast<float>(channels);
  }
  return samples;
}

struct Encoding {
  uint16_t kind;
  size_t width;
  std::vector<float> (*mix)(Bytes data, size_t channels);
};

constexpr Encoding kEncodings[] = {
    {kIntegers, 1, mix<1, unsigned_byte>},     {kIntegers, 2, mix<2, signed_integer<2>>},
    {kIntegers, 3, mix<3, signed_integer<3>>}, {kIntegers, 4, mix<4, signed_integer<4>>},
    {kFloats, 4, mix<4, floating<float>>},     {kFloats, 8, mix<8, floating<double>>},
};

}  // namespace

std::optional<Sound> decode_wav(Bytes file) {
  if (file.size() < kFileHeader || tag(file, 8) != "WAVE") return std::nullopt;
  if (tag(file, 0) != "RIFF" && tag(file, 0) != "RF64" && tag(file, 0) != "BW64") return std::nullopt;
  const auto [format, data] = find_chunks(file);
  if (format.empty() || !data) fail("the WAV file has no {} chunk", format.empty() ? "format" : "data");

  const auto declared = field<uint16_t>(format, 0);
  const uint16_t kind = declared == kExtensible ? field<uint16_t>(format, 24) : declared;
  const size_t channels = field<uint16_t>(format, 2);
  const size_t width = (field<uint16_t>(format, 14) + 7U) / 8;
  if (channels == 0) fail("the WAV file has no channels");
  // With any other size of frame, the header does not say where a sample's bits are.
  if (field<uint16_t>(format, 12) != channels * width) return std::nullopt;
  for (const Encoding& encoding : kEncodings) {
    if (encoding.kind != kind || encoding.width != width) continue;
    return Sound{encoding.mix(*data, channels), field<uint32_t>(format, 4)};
  }
  return std::nullopt;
}

}  // namespace burnish
