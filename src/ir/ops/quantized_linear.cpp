#include "ir/ops/quantized_linear.h"

#include <bit>

#include "ir/builder.h"
#include "ir/ops/families.h"
#include "ir/ops/operands.h"

namespace burnish::ops {
namespace {

constexpr ValueId kNone = ValueId::kNone;
constexpr int64_t kLargestRotation = 1024;

void expect_floats(const TensorType& type, const Shape& shape) {
  if (!type.present()) return;
  if (type.dtype != DType::kFloat32) fail("expected float32, got {}", type);
  expect_shape(type, shape);
}

void check_activations(const Attributes& attributes, int64_t depth) {
  const std::string& type = attributes.string("activations");
  if (type != "float32" && type != "bfloat16" && type != "int8") fail("there are no activations of type '{}'", type);
  rotation_of(attributes, depth);
  const int64_t limit = attributes.integer("norm_limit");
  if (limit < 0 || (block_of(attributes, "activation_block", depth) % kDepthStep != 0 && limit > 0)) {
    fail("a norm limit must be positive, and needs blocks of whole strands");
  }
}

Types infer(const TypeQuery& query) {
  const TensorType& x = query.inputs[kLinearInput];
  const TensorType& weight = query.inputs[kLinearWeight];
  if (x.dtype != DType::kFloat32 || x.rank() < 2) fail("expected float32 of rank 2 or more, got {}", x);
  expect_rank(weight, 2);
  const int64_t depth = weight_depth(query.attributes, weight);
  const int64_t width = x.fixed(-1);
  if (width < 1 || width > depth || depth % kDepthStep != 0) {
    fail("the weight's depth is {}, but must be a multiple of {} that holds a row of {}", depth, kDepthStep, x);
  }
  check_weight(query.attributes, weight, query.inputs[kLinearScales], query.inputs[kLinearZeroPoints]);
  check_activations(query.attributes, depth);
  expect_floats(query.inputs[kLinearBias], {weight.dim(0)});
  expect_floats(query.inputs[kLinearCentre], {width});
  expect_floats(query.inputs[kLinearFactors], {width});
  Shape shape = x.dims();
  shape.back() = weight.fixed(0);
  return {{x.dtype, shape}};
}

// With its last `axes` axes replaced by `sizes`.
ValueId regrouped(Builder& b, ValueId x, int64_t axes, const Integers& sizes) {
  Integers shape(b.type(x).rank() - axes, 0);
  shape.insert(shape.end(), sizes.begin(), sizes.end());
  return b.op("Reshape", {x, b.integers(shape)});
}

ValueId hadamard(Builder& b, int64_t size) {
  std::vector<float> signs(size * size);
  for (int64_t i = 0; i < size * size; ++i) {
    signs[i] = std::popcount(static_cast<uint64_t>((i / size) & (i % size))) % 2 == 0 ? 1 : -1;
  }
  return b.constant(Constant::of(Tensor::of({size, size}, signs)));
}

ValueId rounded_to_bytes(Builder& b, const Attributes& attributes, ValueId x) {
  const int64_t depth = b.type(x).fixed(-1);
  const int64_t block = block_of(attributes, "activation_block", depth);
  const ValueId blocks = regrouped(b, x, 1, {depth / block, block});
  const auto number = [&](double value) { return b.scalar(value, DType::kFloat32); };
  const auto sum = [&](ValueId terms, const Integers& axes) {
    return b.op("ReduceSum", {terms, b.integers(axes)}, {{"keepdims", 0}});
  };
  const auto largest_over = [&](ValueId values, double divisor) {
    return b.op("Div", {b.op("ReduceMax", {b.op("Abs", {values}), b.integers({-1})}), number(divisor)});
  };
  Values steps = {largest_over(blocks, kLargestByte), number(kLeastStep)};
  if (const int64_t limit = attributes.integer("norm_limit"); limit > 0) {
    steps.push_back(largest_over(sum(regrouped(b, blocks, 1, {block / 2, 2}), {-1}), kLargestByte));
    const ValueId strands = regrouped(b, blocks, 1, {block / kDepthStep, kDepthStep / 4, 2, 2});
    const ValueId norms = b.op("Sqrt", {sum(b.op("Mul", {strands, strands}), {-3, -1})});
    steps.push_back(largest_over(regrouped(b, norms, 2, {2 * block / kDepthStep}), static_cast<double>(limit)));
  }
  const ValueId step = b.op("Max", steps);
  const ValueId levels = b.op("Round", {b.op("Mul", {blocks, b.op("Div", {number(1), step})})});
  return regrouped(b, b.op("Mul", {levels, step}), 2, {depth});
}

ConstantPtr float_weights(const Graph& graph, const Attributes& attributes, const Values& inputs) {
  std::vector<ConstantPtr> sources;
  for (const size_t input : {kLinearWeight, kLinearScales, kLinearZeroPoints}) {
    sources.push_back(graph.constant(inputs[input]));
    if (inputs[input] != kNone && !sources.back()) fail("the weights of a QuantizedLinear must be constants");
  }
  if (!sources[1]) return Constant::cast(sources[0], DType::kFloat32);
  const int64_t depth = weight_depth(attributes, graph.type(inputs[kLinearWeight]));
  const int64_t block = block_of(attributes, "block_size", depth);
  const int64_t bits = attributes.integer("bits");
  const auto dequantize = [=](std::span<const Tensor> parts, const TensorView& result) {
    const uint8_t* stored = parts[0].elements<uint8_t>().data();
    const auto scales = parts[1].elements<float>();
    const auto weights = result.elements<float>();
    for (int64_t index = 0; index < std::ssize(scales); ++index) {
      const auto zero = static_cast<float>(parts[2].present() ? parts[2].real_at(index) : 1 << (bits - 1));
      for (int64_t at = index * block; at < (index + 1) * block; ++at) {
        weights[at] = (static_cast<float>(get_weight(stored, at, bits)) - zero) * scales[index];
      }
    }
  };
  return Constant::computed(DType::kFloat32, {sources[0]->rows(), depth}, sources, dequantize);
}

// In two stages, so that a target which cannot prepare the input itself may still multiply by the narrow weights.
Values decompose(Builder& b, const Attributes& attributes, const Values& inputs) {
  // In a graph with an origin, a node that its rule refused is still there.
  Types types(inputs.size());
  std::ranges::transform(inputs, types.begin(), [&](ValueId input) { return b.type(input); });
  infer({attributes, types});
  ValueId x = transformed_input(b, attributes, inputs);
  const std::string& activations = attributes.string("activations");
  if (activations == "bfloat16") x = b.cast(b.cast(x, DType::kBFloat16), DType::kFloat32);
  if (activations == "int8") x = rounded_to_bytes(b, attributes, x);
  if (x == inputs[kLinearInput]) {
    const std::string name = b.graph()[inputs[kLinearWeight]].name;
    return {b.op("Linear", {x, b.constant(float_weights(b.graph(), attributes, inputs), name), inputs[kLinearBias]})};
  }
  return {b.op("QuantizedLinear",
               {x, inputs[kLinearWeight], inputs[kLinearBias], inputs[kLinearScales], inputs[kLinearZeroPoints]},
               {{"bits", attributes.integer("bits")}, {"block_size", attributes.integer("block_size")}})};
}

}  // namespace

bool is_linear(const Node& node) { return node.is("Linear") || node.is("QuantizedLinear"); }

int64_t weight_depth(const Attributes& attributes, const TensorType& weight) {
  if (weight.dtype != DType::kUint8) return weight.fixed(1);
  const int64_t bits = attributes.integer("bits");
  if (!is_weight_width(bits)) fail("integer weights have 4, 5, 6 or 8 bits, not {}", bits);
  if (weight.fixed(1) * 8 % bits != 0) fail("a row of {} holds no whole number of {}-bit weights", weight, bits);
  return weight.fixed(1) * 8 / bits;
}

int64_t block_of(const Attributes& attributes, std::string_view name, int64_t depth) {
  const int64_t block = attributes.integer(name);
  if (block < 0 || (block > 0 && depth % block != 0)) fail("{} is {}, which does not divide {}", name, block, depth);
  return block == 0 ? depth : block;
}

void check_weight(const Attributes& attributes, const TensorType& weight, const TensorType& scales,
                  const TensorType& zero_points) {
  const bool integers = weight.dtype == DType::kUint8;
  if (!integers && weight.dtype != DType::kFloat16 && weight.dtype != DType::kBFloat16) {
    fail("expected a weight of uint8, float16 or bfloat16, got {}", weight);
  }
  if (scales.present() != integers || (zero_points.present() && !integers)) {
    fail("integer weights need scales, and others take neither those nor zero points");
  }
  const int64_t depth = weight_depth(attributes, weight);
  const Shape per_block = {weight.dim(0), depth / block_of(attributes, "block_size", depth)};
  expect_floats(scales, per_block);
  expect_floats(zero_points, per_block);
}

int64_t rotation_of(const Attributes& attributes, int64_t depth) {
  const int64_t rotation = attributes.integer("rotation");
  if (rotation > kLargestRotation || !std::has_single_bit(static_cast<uint64_t>(rotation)) || rotation < 1 ||
      depth % rotation != 0) {
    fail("the rotation {} is not a power of two of at most {} that divides {}", rotation, kLargestRotation, depth);
  }
  return rotation;
}

void rotate(std::span<float> values, int64_t size, int64_t run) {
  for (int64_t half = run; half < size * run; half *= 2) {
    for (int64_t start = 0; start < std::ssize(values); start += 2 * half) {
      for (int64_t at = start; at < start + half; ++at) {
        const float other = values[at + half];
        values[at + half] = values[at] - other;
        values[at] += other;
      }
    }
  }
}

ValueId rotated(Builder& b, ValueId x, int64_t size) {
  if (size == 1) return x;
  const int64_t depth = b.type(x).fixed(-1);
  return regrouped(b, b.op("MatMul", {regrouped(b, x, 1, {depth / size, size}), hadamard(b, size)}), 2, {depth});
}

ValueId transformed_input(Builder& b, const Attributes& attributes, const Values& inputs) {
  ValueId x = inputs[kLinearInput];
  const auto given = [&](size_t input) { return input < inputs.size() && inputs[input] != kNone; };
  if (given(kLinearCentre)) x = b.op("Sub", {x, inputs[kLinearCentre]});
  if (given(kLinearFactors)) x = b.op("Mul", {x, inputs[kLinearFactors]});
  const int64_t depth = weight_depth(attributes, b.type(inputs[kLinearWeight]));
  if (const int64_t missing = depth - b.type(x).fixed(-1); missing > 0) {
    Integers pads(2 * b.type(x).rank(), 0);
    pads.back() = missing;
    x = b.op("Pad", {x, b.integers(pads)});
  }
  return rotated(b, x, attributes.integer("rotation"));
}

std::vector<Operator> quantized_linear() {
  return {{.name = "QuantizedLinear",
           .min_inputs = 2,
           .max_inputs = 7,
           .attributes = {{"activation_block", 0},
                          {"activations", "float32"},
                          {"bits", 8},
                          {"block_size", 0},
                          {"norm_limit", 0},
                          {"rotation", 1}},
           .infer = infer,
           .decompose = decompose}};
}

}  // namespace burnish::ops
