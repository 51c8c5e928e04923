#include "ir/dim.h"

#include <algorithm>
#include <iterator>

#include "base/arithmetic.h"

namespace burnish {

Dim Dim::symbol(std::string name) { return sum_of({{{std::move(name)}, 1}}); }

Dim Dim::unknown() {
  Dim dim;
  dim.known_ = false;
  return dim;
}

std::optional<int64_t> Dim::value() const { return known_ && !terms_ ? std::optional(offset_) : std::nullopt; }

const std::string* Dim::name() const {
  const auto all = terms();
  if (offset_ != 0 || all.size() != 1 || all[0].factor != 1 || all[0].symbols.size() != 1) return nullptr;
  return all[0].symbols.data();
}

bool Dim::never_negative() const {
  return known_ && offset_ >= 0 && std::ranges::all_of(terms(), [](const Term& term) { return term.factor > 0; });
}

std::span<const Dim::Term> Dim::terms() const { return terms_ ? std::span(*terms_) : std::span<const Term>(); }

int64_t Dim::evaluate(FunctionRef<int64_t(const std::string&)> size_of) const {
  if (!known_) fail("the size of an axis is not known");
  int64_t sum = offset_;
  for (const Term& term : terms()) {
    int64_t product = term.factor;
    for (const std::string& symbol : term.symbols) product = checked_multiply(product, size_of(symbol));
    sum = checked_add(sum, product);
  }
  return sum;
}

Dim Dim::divided_by(const Dim& divisor) const {
  const std::vector<Term> below = divisor.terms_with_offset();
  if (!known_ || below.size() != 1) return unknown();
  std::vector<Term> quotient;
  for (const Term& term : terms_with_offset()) {
    if (term.factor % below[0].factor != 0 || !std::ranges::includes(term.symbols, below[0].symbols)) return unknown();
    Term& result = quotient.emplace_back(Term{{}, term.factor / below[0].factor});
    std::ranges::set_difference(term.symbols, below[0].symbols, std::back_inserter(result.symbols));
  }
  return sum_of(std::move(quotient));
}

Dim operator+(const Dim& a, const Dim& b) {
  if (!a.known_ || !b.known_) return Dim::unknown();
  if (!a.terms_ && !b.terms_) return checked_add(a.offset_, b.offset_);
  std::vector<Dim::Term> terms = a.terms_with_offset();
  std::ranges::move(b.terms_with_offset(), std::back_inserter(terms));
  return Dim::sum_of(std::move(terms));
}

Dim operator*(const Dim& a, const Dim& b) {
  if (!a.known_ || !b.known_) return Dim::unknown();
  if (!a.terms_ && !b.terms_) return checked_multiply(a.offset_, b.offset_);
  std::vector<Dim::Term> terms;
  for (const Dim::Term& left : a.terms_with_offset()) {
    for (const Dim::Term& right : b.terms_with_offset()) {
      Dim::Term& product = terms.emplace_back(Dim::Term{{}, checked_multiply(left.factor, right.factor)});
      std::ranges::merge(left.symbols, right.symbols, std::back_inserter(product.symbols));
    }
  }
  return Dim::sum_of(std::move(terms));
}

bool operator==(const Dim& a, const Dim& b) {
  return a.known_ && b.known_ && a.offset_ == b.offset_ &&
         (a.terms_ == b.terms_ || std::ranges::equal(a.terms(), b.terms()));
}

Dim Dim::sum_of(std::vector<Term> terms) {
  std::ranges::sort(terms, {}, &Term::symbols);
  Dim sum;
  std::vector<Term> merged;
  for (Term& term : terms) {
    if (term.symbols.empty()) {
      sum.offset_ = checked_add(sum.offset_, term.factor);
    } else if (!merged.empty() && merged.back().symbols == term.symbols) {
      merged.back().factor = checked_add(merged.back().factor, term.factor);
    } else {
      merged.push_back(std::move(term));
    }
  }
  std::erase_if(merged, [](const Term& term) { return term.factor == 0; });
  if (!merged.empty()) sum.terms_ = std::make_shared<const std::vector<Term>>(std::move(merged));
  return sum;
}

std::vector<Dim::Term> Dim::terms_with_offset() const {
  std::vector<Term> all(terms().begin(), terms().end());
  if (offset_ != 0) all.push_back({{}, offset_});
  return all;
}

std::string to_string(const Dim& dim) {
  if (!dim.known()) return "?";
  std::vector<std::string> parts;
  for (const Dim::Term& term : dim.terms()) {
    parts.push_back((term.factor == 1 ? "" : text("{}*", term.factor)) + join(term.symbols, "*"));
  }
  if (dim.offset() != 0 || parts.empty()) parts.push_back(std::to_string(dim.offset()));
  return join(parts, " + ");
}

}  // namespace burnish
