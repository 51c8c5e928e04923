#pragma once

#include <concepts>
#include <filesystem>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/json.h"

namespace burnish::flows {

/// A JSON value that knows its place in a file, such as `passes.quantize.bits`, and names it in every message. Null is
/// the same as absent. The getters take numbers and flags that are written as text, as Olive does.
class Field {
 public:
  using Members = std::vector<std::pair<std::string, Field>>;

  Field() = default;
  Field(bool flag);
  Field(int64_t number);
  Field(int number) : Field(int64_t{number}) {}
  Field(size_t number) : Field(static_cast<int64_t>(number)) {}
  /// Absent unless it is finite.
  Field(double number);
  Field(std::string_view words);
  Field(const char* words) : Field(std::string_view(words)) {}
  Field(const std::string& words) : Field(std::string_view(words)) {}
  Field(const std::filesystem::path& path) : Field(path.native()) {}
  template <class T>
  Field(const std::optional<T>& value) : Field(value ? Field(*value) : Field()) {}

  static Field parse(std::string_view json);
  static Field object(std::initializer_list<std::pair<std::string_view, Field>> members = {});
  static Field list(std::initializer_list<Field> items = {});
  template <class Range>
  static Field list_of(const Range& items) {
    Field result = list();
    for (const auto& item : items) result.push(item);
    return result;
  }
  template <class Map>
  static Field object_of(const Map& members) {
    Field result = object();
    for (const auto& [key, value] : members) result.set(key, value);
    return result;
  }

  bool present() const;
  bool is_object() const;
  bool is_list() const;
  bool is_string() const;
  bool is_flag() const;
  const std::string& path() const { return path_; }
  /// On one line, or indented.
  std::string dump() const;
  std::string pretty() const;

  /// Absent for a key that it lacks, and in an absent object.
  Field operator[](std::string_view key) const;
  Members members() const;
  /// What is not a list counts as a list of one.
  std::vector<Field> items() const;
  Field otherwise(const Field& other) const { return present() ? *this : other; }

  bool flag(std::optional<bool> otherwise = std::nullopt) const;
  int64_t integer(std::optional<int64_t> otherwise = std::nullopt) const;
  double number(std::optional<double> otherwise = std::nullopt) const;
  std::string string(std::optional<std::string_view> otherwise = std::nullopt) const;
  /// A string as it is, and anything else as JSON.
  std::string as_text() const;
  std::vector<std::string> strings() const;
  std::vector<int64_t> integers() const;
  int64_t integer_in(int64_t least, int64_t most, std::optional<int64_t> otherwise = std::nullopt) const;
  /// The one of `names` that it spells, in any case.
  std::string one_of(std::span<const std::string> names,
                     std::optional<std::string_view> otherwise = std::nullopt) const;

  Field& set(std::string_view key, const Field& value);
  Field& erase(std::string_view key);
  Field& push(const Field& item);
  Field with(std::string_view key, const Field& value) const { return Field(*this).set(key, value); }
  /// The same value, said to be at another place.
  Field at(std::string path) const;

  template <class... Args>
  std::string remark(std::string_view pattern, const Args&... arguments) const {
    return text("{}{}{}", path_, path_.empty() ? "" : ": ", text(pattern, arguments...));
  }
  template <class... Args>
  [[noreturn]] void refuse(std::string_view pattern, const Args&... arguments) const {
    throw Error(remark(pattern, arguments...));
  }

  friend bool operator==(const Field& a, const Field& b);

 private:
  static Field of(Json value);
  const Json& json() const;
  Json& own_json();
  Field inner(const Json& value, std::string path) const;
  [[noreturn]] void expected(std::string_view what) const;

  std::shared_ptr<Json> value_;
  std::string path_;
};

/// The words of a table, which has a space between them.
std::vector<std::string> words_of(std::string_view words);
bool equal_in_any_case(std::string_view a, std::string_view b);
/// Of `names`, which must not be empty.
std::string nearest_name(std::string_view name, std::span<const std::string> names);
/// Whether one could be a slip of the other.
bool are_alike(std::string_view a, std::string_view b);

}  // namespace burnish::flows
