// MatMulNBits(x [..., K], weight [N, blocks, bytes], scales, zero_points?, g_idx [K]?, bias [N]?). Older files have the
// scales and zero points flat. Zero points are packed like the weights, or are floats.
#include <bit>

#include "base/arithmetic.h"
#include "ir/builder.h"
#include "ir/ops/operands.h"
#include "ir/ops/ort_quantized.h"
#include "ir/ops/quantized_linear.h"

namespace burnish::ops {
namespace {

constexpr ValueId kNone = ValueId::kNone;

enum Input : uint8_t { kX, kWeight, kScales, kZeroPoints, kGroups, kBias, kInputCount };

struct Sizes {
  explicit Sizes(const Attributes& attributes)
      : width(attributes.integer("K")),
        outputs(attributes.integer("N")),
        bits(attributes.integer("bits")),
        block(attributes.integer("block_size")) {
    constexpr int64_t kLargest = int64_t{1} << 28;  // So that no product of them overflows.
    if (bits != 2 && bits != 4 && bits != 8) fail("weights of {} bits are not supported, only of 2, 4 and 8", bits);
    if (block < 16 || block > kLargest || !std::has_single_bit(static_cast<uint64_t>(block))) {
      fail("the block size {} is not a power of two from 16 on", block);
    }
    if (std::min(width, outputs) < 1 || std::max(width, outputs) > kLargest) {
      fail("there is no matrix with K = {} and N = {}", width, outputs);
    }
    if (attributes.integer("weight_prepacked") != 0) fail("weights that are packed for a GPU are not supported");
  }

  int64_t blocks() const { return ceil_div(width, block); }
  int64_t row_bytes() const { return blocks() * block * bits / 8; }

  int64_t width, outputs, bits, block;
};

void expect_elements(const TensorType& type, DType dtype, int64_t count, std::string_view what) {
  if (!type.present()) return;
  if (type.dtype != dtype) fail("expected {} of {}, got {}", what, dtype, type);
  if (type.shape) expect_same_size(element_count(type.dims()), count, text("the number of elements in {}", what));
}

void check(const Sizes& sizes, std::span<const TensorType> inputs) {
  const TensorType& x = inputs[kX];
  expect_floating(x);
  if (x.shape) expect_same_size(x.dim(-1), sizes.width, "the input width");
  const bool packed = inputs[kZeroPoints].dtype == DType::kUint8;
  expect_elements(inputs[kWeight], DType::kUint8, sizes.outputs * sizes.row_bytes(), "the weights");
  expect_elements(inputs[kScales], x.dtype, sizes.outputs * sizes.blocks(), "the scales");
  expect_elements(inputs[kZeroPoints], packed ? DType::kUint8 : x.dtype,
                  sizes.outputs * (packed ? ceil_div(sizes.blocks() * sizes.bits, 8) : sizes.blocks()),
                  "the zero points");
  expect_elements(inputs[kBias], x.dtype, sizes.outputs, "the bias");
}

Types infer(const TypeQuery& query) {
  const Sizes sizes(query.attributes);
  check(sizes, query.inputs);
  Shape shape = query.inputs[kX].dims();
  shape.back() = sizes.outputs;
  return {{query.inputs[kX].dtype, shape}};
}

/// The scales and zero points are fp32 [N, blocks]. Null zero points are all in the middle of the range.
struct Weights {
  ConstantPtr codes, scales, zero_points, groups;
};

Weights weights_of(const Graph& graph, const Sizes& sizes, const Values& inputs) {
  for (const size_t input : {kWeight, kScales, kZeroPoints, kGroups}) {
    if (inputs[input] != kNone && !graph.constant(inputs[input])) fail("its weights must be constants");
  }
  const Extents shape = {sizes.outputs, sizes.blocks()};
  const auto per_block = [&](const ConstantPtr& given) {
    if (!given) return given;
    return given->dtype() == DType::kUint8 ? unpacked_codes(given, sizes.bits, shape)
                                           : Constant::cast(Constant::reshaped(given, shape), DType::kFloat32);
  };
  return {graph.constant(inputs[kWeight]), per_block(graph.constant(inputs[kScales])),
          per_block(graph.constant(inputs[kZeroPoints])), graph.constant(inputs[kGroups])};
}

// The block whose scale each input has.
Integers groups_of(const Sizes& sizes, const Constant& groups) {
  const Tensor given = groups.materialize();
  if (given.dtype != DType::kInt32 || given.count() < sizes.width) fail("g_idx must have an int32 for each input");
  Integers blocks(sizes.width);
  for (int64_t k = 0; k < sizes.width; ++k) {
    blocks[k] = given.integer_at(k);
    if (blocks[k] < 0 || blocks[k] >= sizes.blocks()) fail("g_idx names block {} of {}", blocks[k], sizes.blocks());
  }
  return blocks;
}

ConstantPtr dequantized(const Sizes& sizes, const Weights& weights, const Integers& groups) {
  const auto dequantize = [sizes, groups](std::span<const Tensor> parts, const TensorView& result) {
    const auto scales = parts[1].elements<float>();
    float* next = result.elements<float>().data();
    for (int64_t row = 0; row < sizes.outputs; ++row) {
      const uint8_t* codes = parts[0].elements<uint8_t>().data() + row * sizes.row_bytes();
      for (int64_t k = 0; k < sizes.width; ++k) {
        const int64_t at = row * sizes.blocks() + groups[k];
        const auto zero = static_cast<float>(parts[2].present() ? parts[2].real_at(at) : 1 << (sizes.bits - 1));
        *next++ = (static_cast<float>(get_code(codes, k, sizes.bits)) - zero) * scales[at];
      }
    }
  };
  return Constant::computed(DType::kFloat32, {sizes.outputs, sizes.width},
                            {weights.codes, weights.scales, weights.zero_points}, dequantize);
}

ConstantPtr filled(const Extents& shape, float value) {
  return Constant::computed(DType::kFloat32, shape, {}, [value](std::span<const Tensor>, const TensorView& result) {
    std::ranges::fill(result.elements<float>(), value);
  });
}

// In QuantizedLinear's order, with `bits` for each of `depth` weights.
ConstantPtr repacked(const Sizes& sizes, const ConstantPtr& codes, int64_t depth, int64_t bits) {
  const Extents shape = {sizes.outputs, depth * bits / 8};
  if (bits == 8 && shape[1] == sizes.row_bytes()) return Constant::reshaped(codes, shape);
  const auto repack = [sizes, bits](std::span<const Tensor> sources, const TensorView& result) {
    std::ranges::fill(result.elements<uint8_t>(), 0);
    for (int64_t row = 0; row < sizes.outputs; ++row) {
      const uint8_t* from = sources[0].elements<uint8_t>().data() + row * sizes.row_bytes();
      uint8_t* to = result.elements<uint8_t>().data() + row * result.shape[1];
      for (int64_t k = 0; k < sizes.blocks() * sizes.block; ++k) put_weight(to, k, bits, get_code(from, k, sizes.bits));
    }
  };
  return Constant::computed(DType::kUint8, shape, {codes}, repack);
}

// The level is only a permission, which ONNX Runtime's CPU provider uses where it has an integer kernel.
bool rounds_input(const Graph& graph, const Attributes& attributes, const Sizes& sizes, const Values& inputs) {
  return attributes.integer("accuracy_level") == kByteAccuracy && inputs[kGroups] == kNone &&
         !is_floating(graph.type(inputs[kZeroPoints]).dtype) &&
         (sizes.bits > 2 || (sizes.block >= 32 && sizes.block <= 128));
}

// `x` is fp32, with rows that are known to be K wide.
ValueId multiply(Builder& b, const Attributes& attributes, const Sizes& sizes, ValueId x, const Values& inputs) {
  Weights weights = weights_of(b.graph(), sizes, inputs);
  const std::string name = b.graph()[inputs[kWeight]].name;
  ValueId bias = inputs[kBias];
  if (const ConstantPtr constant = b.graph().constant(bias)) {
    bias = b.constant(Constant::cast(constant, DType::kFloat32));
  } else if (bias != kNone) {
    bias = b.cast(bias, DType::kFloat32);
  }
  if (weights.groups) {
    const Integers groups = groups_of(sizes, *weights.groups);
    bool in_order = true;
    for (int64_t k = 0; k < sizes.width; ++k) in_order = in_order && groups[k] == k / sizes.block;
    if (!in_order) return b.op("Linear", {x, b.constant(dequantized(sizes, weights, groups), name), bias});
  }
  const int64_t bits = std::max<int64_t>(sizes.bits, 4);
  if (sizes.bits == 2 && !weights.zero_points) weights.zero_points = filled(weights.scales->shape(), 2);
  const int64_t depth = round_up(sizes.blocks() * sizes.block, kDepthStep);
  const auto per_block = [&](const ConstantPtr& given) {
    if (!given) return kNone;
    const int64_t missing = depth / sizes.block - sizes.blocks();
    return b.constant(missing == 0 ? given : Constant::concatenated({given, filled({sizes.outputs, missing}, 0)}, 1));
  };
  Attributes settings = {{"bits", bits}, {"block_size", sizes.block}};
  if (rounds_input(b.graph(), attributes, sizes, inputs)) {
    settings.set("activations", "int8");
    settings.set("activation_block", sizes.block);
  }
  return b.op("QuantizedLinear",
              {x, b.constant(repacked(sizes, weights.codes, depth, bits), name), bias, per_block(weights.scales),
               per_block(weights.zero_points)},
              settings);
}

Values decompose(Builder& b, const Attributes& attributes, const Values& inputs) {
  const Sizes sizes(attributes);
  Types types;
  types.reserve(inputs.size());
  for (const ValueId input : inputs) types.push_back(b.type(input));
  check(sizes, types);
  const TensorType& type = types[kX];
  const ValueId x = b.cast(inputs[kX], DType::kFloat32);
  if (type.shape && type.rank() >= 2 && type.dim(-1) == sizes.width) {
    return {b.cast(multiply(b, attributes, sizes, x, inputs), type.dtype)};
  }
  const ValueId rows = multiply(b, attributes, sizes, b.op("Reshape", {x, b.integers({-1, sizes.width})}), inputs);
  const ValueId shape = b.op("Concat", {b.op("Shape", {x}, {{"end", -1}}), b.integers({sizes.outputs})}, {{"axis", 0}});
  return {b.cast(b.op("Reshape", {rows, shape}, {{"allowzero", 1}}), type.dtype)};
}

}  // namespace

std::vector<Operator> matmul_nbits() {
  return {{.name = kMatMulNBits,
           .min_inputs = 3,
           .max_inputs = kInputCount,
           .attributes =
               {{"K", 0}, {"N", 0}, {"accuracy_level", 0}, {"bits", 4}, {"block_size", 0}, {"weight_prepacked", 0}},
           .infer = infer,
           .decompose = decompose,
           .since = 1}};
}

}  // namespace burnish::ops
