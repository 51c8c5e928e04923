#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

namespace burnish {

/// XXH3, 64 bits. Stored in files, so it must never change.
uint64_t hash_bytes(std::span<const std::byte> bytes, uint64_t seed = 0);

inline uint64_t hash_text(std::string_view characters, uint64_t seed = 0) {
  return hash_bytes(std::as_bytes(std::span(characters)), seed);
}

/// `hash_bytes` of data that arrives in pieces, however it is cut.
class Hasher {
 public:
  Hasher();
  ~Hasher();

  void add(std::span<const std::byte> bytes);
  uint64_t result() const;

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace burnish
