#include "passes/precision/nbits.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <tuple>

#include "base/arithmetic.h"
#include "ir/ops/gather_quantized.h"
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
    const bool looks_up = node.is("GatherQuantized");
    if (!looks_up && !node.is("QuantizedLinear")) return false;
    if (!b.source().type(node.output()).shape || node.attributes.integer("bits") % 4 != 0) return false;
    return looks_up ? spell_look_up(b, node) : spell_product(b, node);
  }

 private:
  struct Spelled {
    ConstantPtr weight, scales, zero_points;
  };

  const Spelled& spelled_as(const Blocks& blocks, const ConstantPtr& weight, const ConstantPtr& scales,
                            const ConstantPtr& zeros) {
    Spelled& spelled = spelled_[{weight, scales, zeros, blocks.size}];
    if (!spelled.weight) {
      spelled = {repacked(weight, blocks), subdivided(scales, blocks),
                 zeros ? zero_points_for(zeros, blocks) : nullptr};
    }
    return spelled;
  }

  bool spell_look_up(Rewriter& b, const Node& node) {
    const Graph& graph = b.source();
    const ConstantPtr table = graph.constant(node.inputs[ops::kGatherTable]);
    const ConstantPtr scales = graph.constant(node.input(ops::kGatherScales));
    if (!table || !scales) return false;
    const ops::StoredRow row(node.attributes, graph.type(node.inputs[ops::kGatherTable]));
    const int64_t size = std::gcd(row.block, kLargestBlock);
    if (size < kLeastBlock) return false;
    const Blocks blocks{table->rows(), row.depth / size, size, row.bits};
    const Spelled& spelled = spelled_as(blocks, table, scales, nullptr);
    const std::string& name = graph[node.inputs[ops::kGatherTable]].name;
    const ValueId indices = b.mapped(node.inputs[ops::kGatherIndices]);
    const ValueId each_scale =
        b.op("Reshape", {b.constant(spelled.scales, name + ".scales"), b.integers({blocks.rows, blocks.count, 1})});
    const ValueId pieces = b.op(ops::kGatherBlockQuantized, {b.constant(spelled.weight, name), indices, each_scale},
                                {{"bits", blocks.bits}, {"block_size", size}, {"quantize_axis", 2}});
    Integers shape(b.type(indices).rank(), 0);
    shape.push_back(row.depth);
    const ValueId rows = b.op("Reshape", {pieces, b.integers(shape)});
    b.replace(node, {ops::restored_rows(b, node.attributes, rows, b.mapped(node.input(ops::kGatherFactors)))});
    return true;
  }

  bool spell_product(Rewriter& b, const Node& node) {
    const Graph& graph = b.source();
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
    const Spelled& spelled = spelled_as(blocks, weight, scales, zeros);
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

  /// Weights that several nodes share are written once.
  std::map<std::tuple<ConstantPtr, ConstantPtr, ConstantPtr, int64_t>, Spelled> spelled_;
};

}  // namespace

Graph spell_as_nbits(const Graph& graph) {
  Speller speller;
  return rewrite(graph, [&](Rewriter& b, const Node& node) { return speller.spell(b, node); });
}

}  // namespace burnish
