#include "compiler/norm_operands.h"

#include <algorithm>

namespace burnish {
namespace {

// Whether broadcasting `term` to `whole` only repeats it end to end.
bool repeats_into(const Shape& term, const Shape& whole) {
  if (term.empty() || term.back() != whole.back()) return false;
  const auto differs = std::mismatch(term.rbegin(), term.rend(), whole.rbegin(), whole.rend()).first;
  return std::all_of(differs, term.rend(), [](const Dim& dim) { return dim == 1; });
}

Values addends_of(const Rewriter& b, ValueId sum, size_t most, FunctionRef<bool(const Node&)> may_open) {
  Values addends = {sum};
  for (size_t i = 0; i < addends.size() && addends.size() < most;) {
    const Node* add = b.usage().sole_producer(addends[i], "Add");
    const auto fits = [&](ValueId term) {
      return repeats_into(b.source().type(term).dims(), b.source().type(sum).dims());
    };
    if (add != nullptr && may_open(*add) && std::ranges::all_of(add->inputs, fits)) {
      addends[i] = add->inputs[1];
      addends.insert(addends.begin() + static_cast<int64_t>(i), add->inputs[0]);
    } else {
      ++i;
    }
  }
  return addends;
}

}  // namespace

Values norm_operands(Rewriter& b, const Node& norm, size_t most_terms, FunctionRef<bool(const Node& add)> may_open) {
  Values inputs = {b.mapped(norm.inputs[1]), b.mapped(norm.input(2))};
  for (const ValueId addend : addends_of(b, norm.inputs[0], most_terms, may_open)) {
    const Node* lookup = b.usage().sole_producer(addend, "Gather");
    if (lookup != nullptr && lookup->attributes.integer("axis") == 0 &&
        b.source().type(lookup->inputs[0]).rank() == 2) {
      inputs.insert(inputs.end(), {b.cast(b.mapped(lookup->inputs[1]), DType::kInt64), b.mapped(lookup->inputs[0])});
    } else {
      inputs.insert(inputs.end(), {ValueId::kNone, b.mapped(addend)});
    }
  }
  return inputs;
}

}  // namespace burnish
