#include "passes/share_weights.h"

#include <map>
#include <string>
#include <unordered_map>

#include "base/format.h"
#include "passes/simplify/duplicates.h"

namespace burnish {
namespace {

/// Up to here, contents are their own key.
constexpr int64_t kSmallBytes = 256;

uintptr_t address_of(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

// Equal for constants that are made in the same way from the same memory.
std::string recipe_key(const Constant& constant) {
  const auto ingredients = [&]<class Recipe>(const Recipe& recipe) -> std::string {
    if constexpr (std::is_same_v<Recipe, recipe::Stored>) {
      return std::to_string(address_of(recipe.tensor.data));
    } else if constexpr (std::is_same_v<Recipe, recipe::Concatenated>) {
      std::string key = std::to_string(recipe.axis);
      for (const ConstantPtr& source : recipe.sources) key += recipe_key(*source);
      return key;
    } else if constexpr (requires { recipe.source; }) {
      return recipe_key(*recipe.source);
    } else {
      return std::to_string(address_of(&constant));
    }
  };
  return text("({} {}{} {})", constant.recipe().index(), constant.dtype(), constant.shape(),
              std::visit(ingredients, constant.recipe()));
}

std::string key_of(const Constant& constant) {
  if (!constant.ready() || !is_real(constant.dtype()) || constant.size_bytes() > kSmallBytes) {
    return recipe_key(constant);
  }
  const Tensor tensor = constant.materialize();
  return text("{}{}", tensor.dtype, tensor.shape).append(static_cast<const char*>(tensor.data), tensor.size_bytes());
}

void for_each_weight(std::span<Graph* const> graphs, FunctionRef<void(ConstantPtr&)> visit) {
  for (Graph* graph : graphs) {
    for (Value& value : graph->values) {
      if (value.constant) visit(value.constant);
    }
  }
}

}  // namespace

void share_equal_weights(std::span<Graph* const> graphs) {
  Graph distinct;
  std::map<std::string, size_t> places_by_key;
  // Holding the constants keeps their addresses from being used again.
  std::unordered_map<ConstantPtr, size_t> places;
  for_each_weight(graphs, [&](const ConstantPtr& weight) {
    const auto [place, added] = places_by_key.try_emplace(key_of(*weight), distinct.values.size());
    if (added) distinct.values.push_back({.constant = weight});
    places[weight] = place->second;
  });
  const std::vector<ConstantPtr> originals = simplifying::DuplicateFinder().find(distinct);
  for_each_weight(graphs, [&](ConstantPtr& weight) {
    const size_t place = places.at(weight);
    weight = originals[place] ? originals[place] : distinct.values[place].constant;
  });
}

}  // namespace burnish
