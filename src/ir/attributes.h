#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace burnish {

class Constant;

using Integers = std::vector<int64_t>;

/// A part of a file that Burnish does not look into, as the file encodes it.
struct Encoded {
  std::string bytes;

  friend bool operator==(const Encoded&, const Encoded&) = default;
};

struct Attribute {
  using Value = std::variant<int64_t, float, std::string, Integers, std::vector<float>, std::vector<std::string>,
                             std::shared_ptr<const Constant>, Encoded>;

  std::string name;
  Value value;

  friend bool operator==(const Attribute&, const Attribute&) = default;
};

/// A node's settings, sorted by name. The getters fail when one is absent or of another type.
class Attributes {
 public:
  Attributes() = default;
  Attributes(std::initializer_list<Attribute> attributes);

  void set(std::string_view name, Attribute::Value value);
  void erase(std::string_view name);
  const Attribute::Value* find(std::string_view name) const;

  int64_t integer(std::string_view name) const;
  float real(std::string_view name) const;
  const std::string& string(std::string_view name) const;
  const Integers& integers(std::string_view name) const;
  const std::vector<float>& reals(std::string_view name) const;
  const std::vector<std::string>& strings(std::string_view name) const;
  /// Null where the operator's default is no tensor.
  const std::shared_ptr<const Constant>& tensor(std::string_view name) const;

  auto begin() const { return attributes_.begin(); }
  auto end() const { return attributes_.end(); }

  friend bool operator==(const Attributes&, const Attributes&) = default;

 private:
  std::vector<Attribute> attributes_;
};

}  // namespace burnish
