#pragma once

#include <unordered_map>
#include <vector>

#include "ir/graph.h"

namespace burnish::simplifying {

/// Where symbolic sizes were first at hand, among the values that the block being built can read.
class KnownSizes {
 public:
  /// Offers the axes of a value as the place to read their sizes from.
  void offer_axes(ValueId value, const TensorType& type);
  /// The first value that was offered with an axis of this size, or kNone.
  ValueId source_of(const Dim& size) const;
  /// The first value that was seen here with this type and these contents, which must all be known.
  ValueId first_equal(ValueId value, const TensorType& type);

  /// What is learnt inside a block is forgotten at its end.
  size_t mark() const { return order_.size(); }
  void forget_since(size_t mark);

 private:
  struct Key {
    DType dtype;  // Undefined for the size of an axis.
    int64_t rank;
    std::vector<Dim> sizes;

    friend bool operator==(const Key&, const Key&) = default;
  };
  struct Hash {
    size_t operator()(const Key& key) const;
  };

  ValueId add(Key key, ValueId value);

  std::unordered_map<Key, ValueId, Hash> values_;
  std::vector<const Key*> order_;
};

}  // namespace burnish::simplifying
