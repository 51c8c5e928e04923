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
  /// One for each input. As a graph is built, only small constants are present; as it runs, all are.
  std::span<const TensorView> tensors;
  /// How many outputs the node lists. Zero leaves that to the rule, and any that it gives beyond these are dropped.
  size_t output_count = 0;

  /// The elements of an input, or null when they are not known yet.
  const TensorView* tensor(size_t input) const {
    return input < tensors.size() && tensors[input].present() ? &tensors[input] : nullptr;
  }
};

/// A node as its reference sees it. The shape rule has accepted these inputs, the outputs that the node lists are
/// allocated, and at least one has elements.
struct Invocation {
  const Attributes& attributes;
  std::span<const TensorView> inputs;
  std::span<const TensorView> outputs;
};

/// A node with blocks as its operator sees it, whatever runs those blocks.
struct BlockInvocation {
  const Attributes& attributes;
  std::span<const Tensor> inputs;
  /// As inferred when the graph was built.
  std::span<const TensorType> output_types;
  FunctionRef<std::vector<Tensor>(size_t block, std::span<const Tensor> arguments)> run;
};

/// Everything about one operator. One that ONNX has is in its newest form, and named as there; outside the standard
/// domain, or where Burnish has its own of that name, the domain comes first, as in "com.microsoft.Attention" and
/// "ai.onnx.Attention". A plain operator has a reference. A large one has a decomposition, which is its fallback, its
/// test oracle and its plain ONNX form.
struct Operator {
  enum class Kind : uint8_t {
    kGeneral,
    kElementwise,  ///< Each element of the output depends on the same element of each broadcast input.
    kView,         ///< The output is the first input's bytes under another shape.
    kRandom,       ///< Equal inputs may give other outputs, so it is never merged or folded.
  };
  static constexpr int kVariadic = 1 << 16;

  std::string_view name;
  int min_inputs = 1;
  int max_inputs = 1;
  Kind kind = Kind::kGeneral;
  /// Every attribute, with its default. A node always has them all.
  Attributes attributes;
  /// Checks the inputs, and gives the outputs' types. It may fail where it lacks a rank or a constant, and must give
  /// numbers for every size when it has all of the tensors.
  Types (*infer)(const TypeQuery&) = nullptr;
  void (*reference)(const Invocation&) = nullptr;
  /// `inputs` is padded with kNone to `max_inputs`. It gives every output, and may fail where it lacks a rank or size.
  Values (*decompose)(Builder&, const Attributes&, const Values& inputs) = nullptr;
  /// An output's element type, for when `infer` has failed. Null means that of the first input.
  DType (*element_type)(const TypeQuery&, size_t output) = nullptr;
  /// In place of a reference, for an operator with blocks.
  std::vector<Tensor> (*run_blocks)(const BlockInvocation&) = nullptr;
  /// Of a large operator: the first opset of its domain that has it. Zero for Burnish's own.
  int since = 0;
  /// Whether its operands may be of types that pack several elements in a byte.
  bool takes_packed = false;

  bool large() const { return decompose != nullptr; }
  bool takes(DType dtype) const { return is_real(dtype) && (takes_packed || !is_packed(dtype)); }
  /// How many inputs a rule sees for a node that lists `given`.
  size_t padded_input_count(size_t given) const { return max_inputs == kVariadic ? given : max_inputs; }
};

/// Null when there is none of that name.
const Operator* find_operator(std::string_view name);

/// Sets the type and shape of each of `outputs` by the shape rule, from real inputs that are padded as for a reference.
void infer_extents(const Operator& definition, const Attributes& attributes, std::span<const TensorView> inputs,
                   std::span<TensorView> outputs);

}  // namespace burnish
