#pragma once

#include "base/error.h"
#include "ir/builder.h"

namespace burnish::ops {

/// An operator of ONNX Runtime that is checked, and whose output is found, by building its decomposition.
template <Values (*kDecompose)(Builder&, const Attributes&, const Values&)>
Operator composition(std::string_view name, int min_inputs, int max_inputs, const Attributes& attributes,
                     DType (*element_type)(const TypeQuery&, size_t output) = nullptr) {
  const auto infer = [](const TypeQuery& query) {
    Builder b;
    Values inputs;
    inputs.reserve(query.inputs.size());
    for (const TensorType& type : query.inputs) inputs.push_back(type.present() ? b.input("", type) : ValueId::kNone);
    return Types{b.type(kDecompose(b, query.attributes, inputs)[0])};
  };
  return {.name = name,
          .min_inputs = min_inputs,
          .max_inputs = max_inputs,
          .attributes = attributes,
          .infer = infer,
          .decompose = kDecompose,
          .element_type = element_type,
          .since = 1};
}

/// An `element_type`.
template <size_t kInput>
DType type_of_input(const TypeQuery& query, size_t /*output*/) {
  if (kInput >= query.inputs.size()) fail("input {} is missing", kInput);
  return query.inputs[kInput].dtype;
}

/// Those of the `given` attributes that the operator `op` has.
inline Attributes only_those_of(std::string_view op, const Attributes& given) {
  Attributes kept;
  for (const Attribute& known : find_operator(op)->attributes) {
    if (const auto* value = given.find(known.name)) kept.set(known.name, *value);
  }
  return kept;
}

}  // namespace burnish::ops
