#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "ir/graph.h"

namespace burnish {

class Builder;

using Types = std::vector<TensorType>;

/// A node as its shape rule sees it. Omitted optional inputs are there, with the absent type.
struct TypeQuery {
  const Attributes& attributes;
  std::span<const TensorType> inputs;
  std::span<const Types> block_outputs;
};

/// A node as its reference sees it. The outputs are allocated, and at least one has elements.
struct Invocation {
  const Attributes& attributes;
  std::span<const TensorView> inputs;
  std::span<const TensorView> outputs;
};

/// Everything about one operator. A plain one is ONNX's of the same name, in its opset 18 form, and has a reference.
/// A large one has a decomposition, which is its fallback, its test oracle and its plain ONNX form.
struct Operator {
  enum class Kind : uint8_t {
    kGeneral,
    kElementwise,  ///< Each element of the output depends on the same element of each broadcast input.
    kView,         ///< The output is the first input's bytes under another shape.
  };
  static constexpr int kVariadic = 1 << 16;

  std::string_view name;
  int min_inputs = 1;
  int max_inputs = 1;
  Kind kind = Kind::kGeneral;
  /// Every attribute, with its default. A node always has them all.
  Attributes attributes;
  /// Checks the inputs, and gives the outputs' types.
  Types (*infer)(const TypeQuery&) = nullptr;
  void (*reference)(const Invocation&) = nullptr;
  /// `inputs` is padded with kNone to `max_inputs`.
  Values (*decompose)(Builder&, const Attributes&, const Values& inputs) = nullptr;

  bool large() const { return decompose != nullptr; }
  /// How many inputs a rule sees for a node that lists `given`.
  size_t padded_input_count(size_t given) const { return max_inputs == kVariadic ? given : max_inputs; }
};

/// Null when there is none of that name.
const Operator* find_operator(std::string_view name);

}  // namespace burnish
