#include "ir/dim.h"

#include <algorithm>
#include <atomic>
#include <iterator>
#include <set>

#include "base/arithmetic.h"
#include "base/hash.h"

namespace burnish {
namespace {

// Past these a size is unknown, so that no graph can make the algebra slow.
constexpr size_t kMaxTerms = 16;
constexpr size_t kMaxDegree = 12;
constexpr size_t kMaxBroadcastMembers = 16;

// No name in a file or on a command line starts with a control character.
constexpr char kAnonymous = '\1';
constexpr std::string_view kBroadcastPrefix = "\1*";
constexpr size_t kFingerprintLength = 16;

uint64_t fingerprint(const Dim& dim, uint64_t seed) {
  const auto add_number = [&](int64_t number) { seed = hash_bytes(std::as_bytes(std::span(&number, 1)), seed); };
  add_number(dim.offset());
  for (const Dim::Term& term : dim.terms()) {
    for (const std::string& symbol : term.symbols) seed = hash_text(symbol, seed);
    add_number(term.factor);
  }
  return seed;
}

// A broadcast size is named after the set of sizes that it came from, so their order and repeats do not matter.
void add_broadcast_members(const Dim& dim, std::set<std::string>& members) {
  const std::string* name = dim.name();
  if (name == nullptr || !name->starts_with(kBroadcastPrefix)) {
    members.insert(text("{:016x}", fingerprint(dim, 0)));
    return;
  }
  for (size_t at = kBroadcastPrefix.size(); at < name->size(); at += kFingerprintLength) {
    members.insert(name->substr(at, kFingerprintLength));
  }
}

Dim derived_from_either_order(std::string_view function, const Dim& a, const Dim& b) {
  return fingerprint(a, 0) < fingerprint(b, 0) ? Dim::derived(function, {a, b}) : Dim::derived(function, {b, a});
}

int64_t floor_quotient(int64_t value, int64_t divisor) { return value / divisor - (value % divisor < 0 ? 1 : 0); }

}  // namespace

Dim Dim::symbol(std::string name) { return sum_of({{{std::move(name)}, 1}}); }

Dim Dim::unknown() {
  Dim dim;
  dim.known_ = false;
  return dim;
}

Dim Dim::fresh() {
  static std::atomic<uint64_t> count;
  return symbol(kAnonymous + std::to_string(++count));
}

Dim Dim::derived(std::string_view function, const std::vector<Dim>& arguments) {
  uint64_t hash = hash_text(function);
  for (const Dim& argument : arguments) {
    if (!argument.known()) return unknown();
    hash = fingerprint(argument, hash);
  }
  return symbol(text("{}{}:{:016x}", kAnonymous, function, hash));
}

bool Dim::anonymous() const {
  return std::ranges::any_of(terms(), [](const Term& term) {
    return std::ranges::any_of(term.symbols, [](const std::string& name) { return name.starts_with(kAnonymous); });
  });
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
    if (below[0].factor == -1) checked_multiply(term.factor, -1);  // The one quotient that overflows.
    if (term.factor % below[0].factor != 0 || !std::ranges::includes(term.symbols, below[0].symbols)) return unknown();
    Term& result = quotient.emplace_back(Term{{}, term.factor / below[0].factor});
    std::ranges::set_difference(term.symbols, below[0].symbols, std::back_inserter(result.symbols));
  }
  return sum_of(std::move(quotient));
}

Dim Dim::floor_divided(int64_t divisor) const {
  if (divisor < 1) fail("cannot divide a size by {}", divisor);
  if (!known_) return unknown();
  // Whole multiples are taken out, so that (h - 1) / 2 and (h + 1) / 2 share the symbol for what is left.
  std::vector<Term> whole = terms_with_offset();
  std::vector<Term> rest = whole;
  for (size_t i = 0; i < whole.size(); ++i) {
    whole[i].factor = floor_quotient(whole[i].factor, divisor);
    rest[i].factor = rest[i].factor % divisor + (rest[i].factor % divisor < 0 ? divisor : 0);
  }
  const Dim remainder = sum_of(std::move(rest));
  return sum_of(std::move(whole)) + (remainder.value() ? Dim(0) : derived("floor", {remainder, divisor}));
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
  const auto too_high = [](const Term& term) { return term.symbols.size() > kMaxDegree; };
  if (merged.size() > kMaxTerms || std::ranges::any_of(merged, too_high)) return unknown();
  if (!merged.empty()) sum.terms_ = std::make_shared<const std::vector<Term>>(std::move(merged));
  return sum;
}

std::vector<Dim::Term> Dim::terms_with_offset() const {
  std::vector<Term> all(terms().begin(), terms().end());
  if (offset_ != 0) all.push_back({{}, offset_});
  return all;
}

Dim minimum(const Dim& a, const Dim& b) {
  if (a.value() && b.value()) return std::min(*a.value(), *b.value());
  if ((b - a).never_negative()) return a;
  if ((a - b).never_negative()) return b;
  return a.never_negative() && b.never_negative() ? derived_from_either_order("min", a, b) : Dim::unknown();
}

Dim maximum(const Dim& a, const Dim& b) {
  if (a.value() && b.value()) return std::max(*a.value(), *b.value());
  if ((b - a).never_negative()) return b;
  if ((a - b).never_negative()) return a;
  return a.never_negative() || b.never_negative() ? derived_from_either_order("max", a, b) : Dim::unknown();
}

Dim broadcast_size(const Dim& a, const Dim& b) {
  if (a == b || b == 1) return a;
  if (a == 1) return b;
  if (a.value() && b.value()) fail("the sizes {} and {} do not broadcast", a, b);
  if (a.value() || b.value()) return a.value() ? a : b;
  if (!a.known() || !b.known()) return Dim::unknown();
  // Either may be the one that is 1.
  std::set<std::string> members;
  add_broadcast_members(a, members);
  add_broadcast_members(b, members);
  if (members.size() > kMaxBroadcastMembers) return derived_from_either_order("broadcast", a, b);
  return Dim::symbol(std::string(kBroadcastPrefix) + join(members, ""));
}

std::string to_string(const Dim& dim) {
  if (!dim.known()) return "?";
  std::vector<std::string> parts;
  for (const Dim::Term& term : dim.terms()) {
    std::vector<std::string> symbols = term.symbols;
    for (std::string& name : symbols) {
      if (name.starts_with(kAnonymous)) name = text("?{:04x}", hash_text(name) & 0xFFFF);
    }
    parts.push_back((term.factor == 1 ? "" : text("{}*", term.factor)) + join(symbols, "*"));
  }
  if (dim.offset() != 0 || parts.empty()) parts.push_back(std::to_string(dim.offset()));
  return join(parts, " + ");
}

}  // namespace burnish
