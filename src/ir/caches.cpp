#include "ir/caches.h"

#include <algorithm>

#include "base/error.h"

namespace burnish {

std::vector<CachePair> cache_pairs(const Signature& signature) {
  std::vector<CachePair> pairs;
  for (const Port& input : signature.inputs) {
    if (!input.name.starts_with(kPastPrefix)) continue;
    const std::string present = text("{}{}", kPresentPrefix, input.name.substr(kPastPrefix.size()));
    if (std::ranges::count(signature.outputs, present, &Port::name) > 0) pairs.push_back({input.name, present});
  }
  return pairs;
}

Tensor empty_cache(const Port& past, int64_t rows) {
  const TensorType& type = past.type;
  if (!type.shape || type.rank() != 4 || !type.dim(1).value() || !type.dim(3).value()) {
    fail("the cache '{}' is {}, and not [batch, heads, positions, size] with its heads and size given", past.name,
         type);
  }
  return Tensor::allocate(type.dtype, {rows, type.fixed(1), 0, type.fixed(3)});
}

}  // namespace burnish
