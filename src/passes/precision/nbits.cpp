#include "passes/precision/nbits.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <tuple>

#include "base/arithmetic.h"
#include "ir/ops/ort_quantized.h"
#include "ir/ops/quantized_linear.h"
#include "ir/rewriter.h"

namespace burnish {
namespace {

constexpr int64_t kLeastBlock = 16;
constexpr int64_t kLargestBlock = 256;

struct Blocks {
  int64_t rows, count, size, bits;
};

ConstantPtr repacked(const ConstantPtr& weight, const Blocks& blocks) {
  const Extents shape = {blocks.rows, blocks.count, blocks.size * blocks.bits / 8};
  if (blocks.bits == 8) return Constant::reshaped(weight, shape);
  return Constant::computed(DType::kUint8, shape, {weight}, [](std::span<const Tensor> from, const TensorView& result) {
    const uint8_t* weights = from[0].elements<uint8_t>().data();
    const auto bytes = result.elements<uint8_t>();
    for (int64_t at = 0; at < std::ssize(bytes); ++at) {
      bytes[at] = ops::get_weight(weights, 2 * at, 4) | (ops::get_weight(weights, 2 * at + 1, 4) << 4);
    }
  });
}

// Scales or zero points, repeated for the smaller blocks.
ConstantPtr subdivided(const ConstantPtr& per_block, const Blocks& blocks) {
  const int64_t times = blocks.count / per_block->columns();
  if (times == 1) return per_block;
  const auto repeat = [times](std::span<const Tensor> from, const TensorView& result) {
    float* next = result.elements<float>().data();
    for (const float value : from[0].elements<float>()) next = std::fill_n(next, times, value);
  };
  return Constant::computed(DType::kFloat32, {blocks.rows, blocks.count}, {per_block}, repeat);
}

// Packed where they can be, since only then does ONNX Runtime use its fast kernels.
ConstantPtr zero_points_for(const ConstantPtr& given, const Blocks& blocks) {
  ConstantPtr floats = subdivided(given, blocks);
  const Tensor zeros = floats->materialize();
  const auto is_code = [&](float zero) {
    return zero >= 0 && zero < static_cast<float>(1 << blocks.bits) && zero == std::trunc(zero);
  };
  if (!std::ranges::all_of(zeros.elements<float>(), is_code)) return floats;
  const int64_t row_bytes = ceil_div(blocks.count * blocks.bits, 8);
  std::vector<uint8_t> packed(blocks.rows * row_bytes);
  for (int64_t at = 0; const float zero : zeros.elements<float>()) {
    ops::put_code(&packed[at / blocks.count * row_bytes], at % blocks.count, blocks.bits, static_cast<uint8_t>(zero));
    ++at;
  }
  return Constant::of(Tensor::of({blocks.rows, row_bytes}, packed));
}

class Speller {
 public:
  bool spell(Rewriter& b, const Node& node) {
    const Graph& graph = b.source();
    if (!node.is("QuantizedLinear") || !graph.type(node.output()).shape) return false;
    const ConstantPtr weight = graph.constant(node.inputs[ops::kLinearWeight]);
    const ConstantPtr scales = graph.constant(node.input(ops::kLinearScales));
    const ConstantPtr zeros = graph.constant(node.input(ops::kLinearZeroPoints));
    if (!weight || !scales || (!zeros && node.input(ops::kLinearZeroPoints) != ValueId::kNone)) return false;

    const Attributes& attributes = node.attributes;
    const bool rounds = attributes.string("activations") == "int8";
    const int64_t depth = ops::weight_depth(attributes, graph.type(node.inputs[ops::kLinearWeight]));
    int64_t size = std::gcd(depth / scales->columns(), kLargestBlock);
    if (rounds) size = std::gcd(size, attributes.integer("activation_block"));
    if (size < kLeastBlock) return false;
    const Blocks blocks{weight->rows(), depth / size, size, attributes.integer("bits")};
    Spelled& spelled = spelled_[{weight, scales, zeros, size}];
    if (!spelled.weight) {
      spelled = {repacked(weight, blocks), subdivided(scales, blocks),
                 zeros ? zero_points_for(zeros, blocks) : nullptr};
    }
    if (zeros && blocks.bits == 8 && is_floating(spelled.zero_points->dtype())) return false;

    const Values inputs = b.mapped(node.inputs);
    ValueId x = ops::transformed_input(b, attributes, inputs);
    if (attributes.string("activations") == "bfloat16") x = b.cast(b.cast(x, DType::kBFloat16), DType::kFloat32);
    const std::string& name = graph[node.inputs[ops::kLinearWeight]].name;
    const ValueId product = b.op(ops::kMatMulNBits,
                                 {x, b.constant(spelled.weight, name), b.constant(spelled.scales, name + ".scales"),
                                  zeros ? b.constant(spelled.zero_points, name + ".zero_points") : ValueId::kNone},
                                 {{"K", depth},
                                  {"N", blocks.rows},
                                  {"accuracy_level", rounds ? ops::kByteAccuracy : 0},
                                  {"bits", blocks.bits},
                                  {"block_size", size}});
    const ValueId bias = b.mapped(node.input(ops::kLinearBias));
    b.replace(node, {bias == ValueId::kNone ? product : b.op("Add", {product, bias})});
    return true;
  }

 private:
  struct Spelled {
    ConstantPtr weight, scales, zero_points;
  };

  /// Weights that several nodes share are written once.
  std::map<std::tuple<ConstantPtr, ConstantPtr, ConstantPtr, int64_t>, Spelled> spelled_;
};

}  // namespace

Graph spell_as_nbits(const Graph& graph) {
  Speller speller;
  return rewrite(graph, [&](Rewriter& b, const Node& node) { return speller.spell(b, node); });
}

}  // namespace burnish
