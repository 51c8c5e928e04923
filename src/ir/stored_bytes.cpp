#include "ir/stored_bytes.h"

#include <unordered_set>

#include "base/arithmetic.h"

namespace burnish {

int64_t distinct_weight_bytes(std::span<const Part> parts) {
  std::unordered_set<const Constant*> seen;
  int64_t bytes = 0;
  for (const Part& part : parts) {
    for (const Value& value : part.graph.values) {
      if (!value.constant || !seen.insert(value.constant.get()).second) continue;
      const auto* sparse = std::get_if<recipe::Sparse>(&value.constant->recipe());
      bytes = checked_add(bytes, (sparse != nullptr ? sparse->values : value.constant)->size_bytes());
    }
  }
  return bytes;
}

}  // namespace burnish
