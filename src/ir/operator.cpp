#include "ir/operator.h"

#include <map>

#include "ir/ops/families.h"

namespace burnish {

const Operator* find_operator(std::string_view name) {
  static const std::map<std::string_view, Operator> kOperators = [] {
    std::map<std::string_view, Operator> all;
    for (const auto family : ops::kFamilies) {
      for (const Operator& definition : family()) all.emplace(definition.name, definition);
    }
    return all;
  }();
  const auto found = kOperators.find(name);
  return found == kOperators.end() ? nullptr : &found->second;
}

}  // namespace burnish
