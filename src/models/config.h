#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/json.h"

namespace burnish::models {

/// A value in a JSON settings file, or the absence of one, which null also means. The getters fail, naming the file
/// and the key, when it has another type, or is absent and they have no fallback.
class Config {
 public:
  static Config read(const std::filesystem::path& path);
  /// Absent when there is no such file.
  static Config read_if_present(const std::filesystem::path& path);
  /// Contents that stand for those of a file.
  static Config of(Json contents, const std::filesystem::path& path);

  Config operator[](std::string_view key) const;
  /// This value, or `other` when this one is absent.
  Config otherwise(const Config& other) const { return present() ? *this : other; }

  bool present() const;
  /// As Python sees it: not absent, false, zero or empty.
  bool truthy() const;
  bool is_string() const;
  bool is_list() const;

  bool flag(std::optional<bool> fallback = std::nullopt) const;
  /// Not negative. Saturates, as "no limit" is written 1e30.
  int64_t index(std::optional<int64_t> fallback = std::nullopt) const;
  /// The same, and not zero.
  int64_t size(std::optional<int64_t> fallback = std::nullopt) const;
  double real(std::optional<double> fallback = std::nullopt) const;
  std::string string(std::optional<std::string_view> fallback = std::nullopt) const;
  /// A string as it is, and any other value as JSON.
  std::string as_text() const;
  /// Of a list, and of an object in the order written. An absent value has none.
  std::vector<Config> items() const;
  std::vector<std::pair<std::string, Config>> members() const;

  /// What a table of (name, meaning) pairs has for `name`, which is this value or is derived from it.
  template <class Table>
  auto look_up(std::string_view name, const Table& table) const {
    std::vector<std::string_view> names;
    for (const auto& [known, meaning] : table) {
      if (known == name) return meaning;
      names.push_back(known);
    }
    refuse(join(names));
  }

  /// Fails, saying that this value is not supported, and what is if `supported` is not empty.
  [[noreturn]] void refuse(std::string_view supported = "") const;
  /// Refuses any value but this string, or none.
  void allow_only(std::string_view supported) const;

 private:
  Config(std::shared_ptr<const Json> value, std::string file, std::string key)
      : value_(std::move(value)), file_(std::move(file)), key_(std::move(key)) {}

  Config inner(const Json& value, std::string_view key) const;
  void expect(bool satisfied, std::string_view wanted) const;

  std::shared_ptr<const Json> value_;
  std::string file_;
  std::string key_;
};

}  // namespace burnish::models
