#include "passes/raise/index_form.h"

#include <algorithm>

namespace burnish::raising {

IndexForm IndexForm::counting(ScoreAxis axis, const Term& term, const Dim& first) {
  IndexForm form{first};
  if (axis != ScoreAxis::kUnit) form.terms[static_cast<size_t>(axis)] = term;
  return form;
}

bool IndexForm::is_constant() const { return has_factors(0, 0, 0); }

bool IndexForm::has_factors(const Dim& batch, const Dim& query, const Dim& key) const {
  return std::ranges::equal(terms, std::array<Dim, 4>{batch, 0, query, key}, {}, &Term::factor);
}

bool IndexForm::never_negative() const {
  Dim least = offset;
  for (const Term& term : terms) {
    if (term.factor.never_negative()) continue;
    if (!term.factor.value()) return false;
    least = least + term.factor * (term.extent - 1);
  }
  return least.never_negative();
}

IndexForm IndexForm::scaled(const Dim& factor) const {
  IndexForm result = *this;
  result.offset = offset * factor;
  for (Term& term : result.terms) term.factor = term.factor * factor;
  return result;
}

std::optional<IndexForm> sum_of(const IndexForm& a, const IndexForm& b) {
  IndexForm sum{a.offset + b.offset};
  for (size_t axis = 0; axis < sum.terms.size(); ++axis) {
    const auto& left = a.terms[axis];
    const auto& right = b.terms[axis];
    if (left.factor != 0 && right.factor != 0 && left.extent != right.extent) return std::nullopt;
    sum.terms[axis] = left.factor != 0 ? left : right;
    sum.terms[axis].factor = left.factor + right.factor;
  }
  return sum;
}

}  // namespace burnish::raising
