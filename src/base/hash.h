#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace burnish {

/// XXH3, 64 bits. Stored in files, so it must never change. To hash in pieces, pass each result as the next seed.
uint64_t hash_bytes(std::span<const std::byte> bytes, uint64_t seed = 0);

inline uint64_t hash_text(std::string_view characters, uint64_t seed = 0) {
  return hash_bytes(std::as_bytes(std::span(characters)), seed);
}

}  // namespace burnish
