#pragma once

// What the attention operators of ONNX and ONNX Runtime share.
#include <limits>

#include "ir/ops/attention.h"

namespace burnish::ops {

// The rest of the attention family. Each is defined by the file of its name, and the first by decoder_attention.cpp.
std::vector<Operator> cached_attention();
std::vector<Operator> onnx_attention();
std::vector<Operator> ort_attention();
std::vector<Operator> ort_grouped_attention();
std::vector<Operator> rotary();

constexpr float kMinusInfinity = -std::numeric_limits<float>::infinity();

/// Asks a shape rule again, as a decomposition must: in a graph from a file, it is also tried where the rule failed.
Types check_operands(const Builder& b, Types (*rule)(const TypeQuery&), const Attributes& attributes,
                     const Values& inputs);

/// The type of a key or value [B, heads, S, D] once `fresh`, in either layout, has joined `past`, which may be absent.
TensorType cache_type(const TensorType& past, const TensorType& fresh, int64_t heads, int64_t head_size);
/// That value. Without a past, `fresh` stays in its own layout.
ValueId after_past(Builder& b, ValueId past, ValueId fresh, int64_t heads);

/// The size of an axis as an int64 scalar, read from a graph input that has it if there is one. Layers then share all
/// that they make of it.
ValueId length_of(Builder& b, ValueId value, int64_t axis);

/// The decomposition of an Attention, with its scaled products passed through `stored`.
ValueId attend_in_steps(Builder& b, const Attributes& attributes, const Values& inputs,
                        FunctionRef<ValueId(ValueId scores)> stored);

/// The sum of two biases, either of which may be kNone.
ValueId add_biases(Builder& b, ValueId first, ValueId second);
/// Zero where `visible`, and `fill` elsewhere.
ValueId bias_unless(Builder& b, ValueId visible, float fill, DType dtype);

/// softcap * tanh(scores / softcap), or the scores themselves for a cap of zero.
ValueId soft_capped(Builder& b, ValueId scores, float softcap);

/// Fails by name where a switch that Burnish does not implement is on.
void expect_unset(const Attributes& attributes, std::string_view name);
/// ONNX Runtime reads a scale of zero as one over the root of a head's width.
float ort_scale(const Attributes& attributes, const HeadSizes& sizes);
ValueId some_columns(Builder& b, ValueId x, int64_t first, int64_t count);

}  // namespace burnish::ops
