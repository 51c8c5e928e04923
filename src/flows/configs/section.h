#pragma once

#include <initializer_list>
#include <string>
#include <vector>

#include "flows/field.h"

namespace burnish::flows {

/// An object of a config, whose keys are taken one by one, so that those that are left can be named. Olive lets keys
/// lie in the object itself or in one `nested` field of it, where they win.
class Section {
 public:
  explicit Section(const Field& object, std::string_view nested = "");

  /// Absent, at the place where it would be, when it is not there.
  Field take(std::string_view key);
  /// The first that is there, of the spellings of one key.
  Field take(std::initializer_list<std::string_view> keys);
  /// Fails when it is not there, and names a key that looks like it.
  Field require(std::string_view key);
  /// Those that ask for nothing that Burnish does not do anyway.
  void pass_over(std::string_view keys);
  /// Warns where the key has a value other than false, zero or empty.
  void excuse(std::string_view key, std::string_view why, std::vector<std::string>& warnings);

  /// Where its keys are.
  const std::string& path() const { return path_; }

  /// Takes all that are left.
  Field rest();
  void refuse_rest() const;
  void warn_of_rest(std::vector<std::string>& warnings) const;

 private:
  std::string complaint(const std::string& key, const Field& value) const;

  std::string path_;
  Field::Members left_;
  std::vector<std::string> known_;
};

/// Whether it is absent, false, zero or empty.
bool asks_for_nothing(const Field& value);

}  // namespace burnish::flows
