#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/function_ref.h"

namespace burnish {

/// The size of an axis: a polynomial in named sizes, such as `past + 2*sequence`, or unknown. A symbol is never
/// negative. An anonymous one stands for a size that has no name, so that its uses can still be proved equal.
class Dim {
 public:
  struct Term {
    std::vector<std::string> symbols;  // Sorted; a power repeats its symbol.
    int64_t factor;

    friend bool operator==(const Term&, const Term&) = default;
  };

  Dim(int64_t value = 0) : offset_(value) {}
  static Dim symbol(std::string name);
  static Dim unknown();
  /// An anonymous symbol that equals nothing but its copies.
  static Dim fresh();
  /// An anonymous symbol for `function(arguments)`, which must not be negative. Unknown if an argument is.
  static Dim derived(std::string_view function, const std::vector<Dim>& arguments);

  bool known() const { return known_; }
  /// The number, when this is one.
  std::optional<int64_t> value() const;
  /// The name, when this is a lone symbol; else null.
  const std::string* name() const;
  /// Whether any of its symbols is anonymous.
  bool anonymous() const;
  /// Whether no sizes of the symbols can make this negative.
  bool never_negative() const;

  int64_t offset() const { return offset_; }
  std::span<const Term> terms() const;

  int64_t evaluate(FunctionRef<int64_t(const std::string&)> size_of) const;
  /// The quotient where `divisor` is one term and divides every term, else unknown.
  Dim divided_by(const Dim& divisor) const;
  /// Rounded towards minus infinity. `divisor` is positive.
  Dim floor_divided(int64_t divisor) const;

  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator-(const Dim& a, const Dim& b) { return a + b * -1; }
  friend Dim operator*(const Dim& a, const Dim& b);
  /// Provably equal: an unknown size equals nothing, itself included.
  friend bool operator==(const Dim& a, const Dim& b);

 private:
  static Dim sum_of(std::vector<Term> terms);
  std::vector<Term> terms_with_offset() const;

  int64_t offset_;
  std::shared_ptr<const std::vector<Term>> terms_;
  bool known_ = true;
};

Dim minimum(const Dim& a, const Dim& b);
Dim maximum(const Dim& a, const Dim& b);

/// The size that two axes have when they are broadcast. Fails when they are numbers that cannot be.
Dim broadcast_size(const Dim& a, const Dim& b);
/// Whether broadcasting `part` with `whole` provably gives `whole`, if it succeeds.
inline bool broadcasts_into(const Dim& part, const Dim& whole) {
  return part.value() && whole.value() ? part == 1 || part == whole : broadcast_size(part, whole) == whole;
}

std::string to_string(const Dim& dim);

}  // namespace burnish
