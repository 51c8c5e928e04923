#include "ir/operator.h"

#include <map>

#include "base/error.h"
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

void infer_extents(const Operator& definition, const Attributes& attributes, std::span<const TensorView> inputs,
                   std::span<TensorView> outputs) {
  Types types;
  types.reserve(inputs.size());
  for (const TensorView& input : inputs) types.push_back(type_of(input));
  const Types results = definition.infer({attributes, types, {}, inputs, outputs.size()});
  if (results.size() < outputs.size()) fail("expected at most {} outputs, got {}", results.size(), outputs.size());
  for (size_t position = 0; position < outputs.size(); ++position) {
    if (results[position].rank() > kMaxRank) fail("a tensor can have at most {} dimensions", kMaxRank);
    const auto extents = extents_of(results[position].dims());
    if (!extents) fail("the shape of the output does not follow from the inputs");
    extents->count();  // Refuses a negative or overflowing size.
    outputs[position].dtype = results[position].dtype;
    outputs[position].shape = *extents;
  }
}

}  // namespace burnish
