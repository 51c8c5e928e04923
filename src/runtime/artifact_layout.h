#pragma once

// What the artifact's writer and reader agree on. Integers are little-endian.
#include <array>
#include <bit>
#include <cstdint>

namespace burnish::artifact_layout {

static_assert(std::endian::native == std::endian::little);

using Magic = std::array<char, 8>;
constexpr Magic kMagic = {'B', 'U', 'R', 'N', 'I', 'S', 'H', '\0'};
constexpr uint64_t kFormatVersion = 1;

struct Header {
  Magic magic = kMagic;
  uint64_t format_version = kFormatVersion;
};

/// The manifest comes after the weights, whose checksums it holds, so that the file is written in one pass.
struct Trailer {
  int64_t manifest_offset = 0;
  int64_t manifest_size = 0;
  uint64_t manifest_checksum = 0;
  Magic magic = kMagic;
};

constexpr int64_t kWeightAlignment = 64;

}  // namespace burnish::artifact_layout
