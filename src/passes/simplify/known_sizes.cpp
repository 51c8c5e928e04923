#include "passes/simplify/known_sizes.h"

#include "base/hash.h"

namespace burnish::simplifying {

size_t KnownSizes::Hash::operator()(const Key& key) const {
  uint64_t hash = 0;
  const auto add_number = [&](int64_t number) { hash = hash_bytes(std::as_bytes(std::span(&number, 1)), hash); };
  for (const Dim& size : key.sizes) {
    add_number(size.offset());
    for (const Dim::Term& term : size.terms()) {
      for (const std::string& symbol : term.symbols) hash = hash_text(symbol, hash);
      add_number(term.factor);
    }
  }
  return hash;
}

void KnownSizes::offer_axes(ValueId value, const TensorType& type) {
  if (!type.shape || !is_real(type.dtype) || is_packed(type.dtype)) return;
  for (const Dim& size : *type.shape) {
    if (size.known() && !size.value()) add({DType::kUndefined, 0, {size}}, value);
  }
}

ValueId KnownSizes::source_of(const Dim& size) const {
  const auto found = values_.find({DType::kUndefined, 0, {size}});
  return found == values_.end() ? ValueId::kNone : found->second;
}

ValueId KnownSizes::first_equal(ValueId value, const TensorType& type) {
  return add({type.dtype, type.rank(), *type.contents}, value);
}

void KnownSizes::forget_since(size_t mark) {
  for (; order_.size() > mark; order_.pop_back()) values_.erase(values_.find(*order_.back()));
}

ValueId KnownSizes::add(Key key, ValueId value) {
  const auto [place, added] = values_.try_emplace(std::move(key), value);
  if (added) order_.push_back(&place->first);
  return place->second;
}

}  // namespace burnish::simplifying
