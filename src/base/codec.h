#pragma once

// Values as bytes, for another process of the same build. Numbers travel as they lie in memory.

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/error.h"

/// Tells a Codec the fields of a struct, in that struct's namespace. It stops compiling when one is added.
#define BURNISH_FIELDS(Type, ...)                           \
  inline void transfer_fields(Codec& codec, Type& object) { \
    auto& [__VA_ARGS__] = object;                           \
    codec(__VA_ARGS__);                                     \
  }

namespace burnish {

/// Either appends values to a message or fills them from one, so that the fields of each type are listed only once.
class Codec {
 public:
  explicit Codec(std::string& target) : target_(&target) {}
  explicit Codec(std::string_view source) : source_(source) {}

  template <class... Fields>
  void operator()(Fields&... fields) {
    (transfer(fields), ...);
  }

  bool reading() const { return target_ == nullptr; }

  void transfer_bytes(void* data, size_t size) {
    expect_bytes(size);
    if (reading()) {
      source_.remove_prefix(source_.copy(static_cast<char*>(data), size));
    } else {
      target_->append(static_cast<const char*>(data), size);
    }
  }

 private:
  void expect_bytes(size_t size) const {
    if (reading() && size > source_.size()) fail("a message between Burnish and its worker is damaged");
  }

  template <class T>
  void transfer(T& value) {
    if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
      transfer_bytes(&value, sizeof(value));
    } else if constexpr (requires { value.resize(0); }) {
      size_t count = value.size();
      transfer(count);
      expect_bytes(count);
      value.resize(count);
      for (auto& item : value) transfer(item);
    } else {
      transfer_fields(*this, value);
    }
  }

  template <class T>
  void transfer(std::optional<T>& value) {
    bool present = value.has_value();
    transfer(present);
    if (present) transfer(value ? *value : value.emplace());
  }

  template <class T>
  void transfer(std::map<std::string, T>& map) {
    std::vector<std::pair<std::string, T>> entries(map.begin(), map.end());
    transfer(entries);
    map = {entries.begin(), entries.end()};
  }

  template <class T>
  void transfer(std::pair<std::string, T>& entry) {
    (*this)(entry.first, entry.second);
  }

  void transfer(std::filesystem::path& path) {
    std::string native = path;
    transfer(native);
    path = native;
  }

  std::string* target_ = nullptr;
  std::string_view source_;
};

template <class T>
std::string to_bytes(T value) {
  std::string bytes;
  Codec{bytes}(value);
  return bytes;
}

template <class T>
T from_bytes(std::string_view bytes) {
  T value;
  Codec{bytes}(value);
  return value;
}

}  // namespace burnish
