#include "passes/precision/int8_operands.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace burnish {

namespace {

Tensor shifted_to_unsigned(const Tensor& weights) {
  Tensor result = Tensor::allocate(DType::kUint8, weights.shape);
  std::ranges::transform(weights.elements<int8_t>(), result.elements<uint8_t>().begin(),
                         [](int8_t weight) { return static_cast<uint8_t>(weight + kUnsignedWeightZero); });
  return result;
}

}  // namespace

Int8Grid Int8Grid::over(ValueRange range, float ceiling, const IntegerTypes& types) {
  // Below this, a value is as good as zero, and its scale times that of a weight would not be a normal number.
  constexpr double kLeastWidth = 1e-15;
  const DType dtype = types.activations;
  const int32_t half = 1 << (bit_width(dtype) - 1);
  const int32_t least = dtype == DType::kInt8 || dtype == DType::kInt16 ? -half : 0;
  const double low = std::min(range.low, 0.0F);
  double high = std::max(range.high, 0.0F);
  if (high - low < kLeastWidth) high = 1;  // The samples told nothing.
  high = std::min<double>(high, ceiling);
  if (types.symmetric_activations) return {static_cast<float>(std::max(high, -low) / (half - 1)), least + half, dtype};
  const double scale = (high - low) / (2 * half - 1);
  return {static_cast<float>(scale), least + static_cast<int32_t>(std::lround(-low / scale)), dtype};
}

const Int8Operands& Int8Store::of(const Node& node, std::span<const float> input_factors, float input_scale) {
  const std::pair key(&node, input_scale);
  if (const auto found = operands_.find(key); found != operands_.end()) return found->second;
  return operands_[key] = with_context(to_string(node), [&] { return make(node, input_factors, input_scale); });
}

Int8Operands Int8Store::make(const Node& node, std::span<const float> input_factors, float input_scale) {
  if (node.is("Gather")) {
    Int8Weights table = round_table(*graph_.constant(node.inputs[0]));
    return {shared(node.inputs[0], table.elements, false), std::move(table.scales)};
  }
  const ConstantPtr source_bias = input_scale > 0 ? graph_.constant(node.input(2)) : nullptr;
  const std::vector<float> bias = source_bias ? floats_of(*source_bias) : std::vector<float>();
  const Constant& source = *graph_.constant(node.inputs[1]);
  if (source_bias && std::ssize(bias) != source.rows()) {
    fail("expected a bias of {} elements, got {}", source.rows(), bias.size());
  }
  Int8Weights weights =
      round_product_weights(source, input_factors, least_scales_for(bias, input_scale), types_.scaling);
  if (types_.weights == DType::kUint8) weights.elements = shifted_to_unsigned(weights.elements);
  Int8Operands result{shared(node.inputs[1], weights.elements, node.is("Linear")), std::move(weights.scales)};
  if (source_bias) {
    result.bias_scales = result.scales;
    for (float& scale : result.bias_scales) scale *= input_scale;
    result.bias = Constant::of(round_bias(bias, result.bias_scales));
  }
  return result;
}

ConstantPtr Int8Store::shared(ValueId source, const Tensor& rounded, bool transposed) {
  for (auto [entry, end] = rounded_.equal_range(source); entry != end; ++entry) {
    const Rounded& earlier = entry->second;
    const bool equal = std::equal(rounded.bytes(), rounded.bytes() + rounded.size_bytes(), earlier.elements.bytes());
    if (equal && earlier.transposed == transposed) return earlier.constant;
  }
  ConstantPtr constant = transposed ? Constant::transposed(Constant::of(rounded)) : Constant::of(rounded);
  rounded_.emplace(source, Rounded{rounded, transposed, constant});
  return constant;
}

std::vector<float> floats_of(const Constant& constant) {
  const Tensor tensor = constant.materialize();
  return {tensor.elements<float>().begin(), tensor.elements<float>().end()};
}

ValueId floats_in(Builder& b, const std::vector<float>& numbers) {
  return b.constant(Constant::of(Tensor::of<float>({std::ssize(numbers)}, numbers)));
}

}  // namespace burnish
