#include "workflow/sources/obstacles.h"

#include <algorithm>

#include "base/format.h"
#include "passes/simplify.h"
#include "runners/engine_runner.h"

namespace burnish {

std::string feeding_obstacle(const Graph& graph) {
  const Signature signature = signature_of(graph);
  for (const Port& input : signature.inputs) {
    if (is_real(input.type.dtype)) continue;
    return text("the input '{}' is {}, and Burnish runs only tensors of numbers or booleans", input.name,
                input.type.dtype == DType::kOpaque ? "a sequence, a map or an optional" : to_string(input.type.dtype));
  }
  for (const Port& output : signature.outputs) {
    // What a foreign operator gives may be opaque only because its file does not say.
    if (is_real(output.type.dtype) || (output.type.dtype == DType::kOpaque && !output.type.encoded)) continue;
    return text(
        "the output '{}' is {}, and Burnish runs only tensors of numbers or booleans", output.name,
        output.type.dtype == DType::kOpaque ? "a sequence, a map or an optional" : to_string(output.type.dtype));
  }
  return "";
}

std::vector<std::string> blocking_operators(const Graph& graph) {
  std::vector<std::string> missing = missing_operators(graph);
  // Simplifying reads weights, so it is tried only for the operators that it can replace.
  const auto makes_way = [](const std::string& name) { return name.contains("Sequence"); };
  return std::ranges::any_of(missing, makes_way) ? missing_operators(simplify(graph)) : missing;
}

std::string engine_obstacle(const Graph& graph) {
  const std::vector<std::string> missing = blocking_operators(graph);
  if (missing.empty()) return feeding_obstacle(graph);
  return text("the engine lacks the operator{} {}", missing.size() > 1 ? "s" : "", join(missing));
}

}  // namespace burnish
