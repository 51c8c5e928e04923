#include "compiler/row_encoding.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <unordered_map>

#include "compiler/engine_ops.h"
#include "ir/ops/attention.h"
#include "runtime/cpu/gemm.h"

namespace burnish {
namespace {

using cpu::RowLayout;

// The file's word is not taken for it, as a wrong one would give wrong answers.
bool strands_fit_16_bits(const Graph& graph, const Node& linear, Isa isa) {
  // Rounding lengthens a strand by at most half a level in each of its 16 elements.
  constexpr double kRounding = 2.01;
  const int64_t bits = linear.attributes.integer("bits");
  if (bits <= 5) return true;
  if (linear.attributes.integer("norm_limit") == 0) return false;
  const double room =
      std::numeric_limits<int16_t>::max() / (static_cast<double>(linear.attributes.integer("norm_limit")) + kRounding);
  // The norm of 16 weights of the largest size.
  if (bits < 8) return 4 << (bits - 1) <= room;
  const ConstantPtr weights = graph.constant(linear.inputs[ops::kLinearWeight]);
  const int64_t width = cpu::routines_for(isa).panel_width;
  const Tensor panels = Constant::packed(weights, width)->materialize();
  for (int64_t column = 0; column < weights->rows(); column += width) {
    const int64_t largest = cpu::narrow_routines_for(isa).largest_strand(
        panels.bytes() + column * weights->columns(), weights->columns(), std::min(width, weights->rows() - column));
    if (largest == std::numeric_limits<uint16_t>::max() || static_cast<double>(largest) > room * room) return false;
  }
  return true;
}

bool transforms(const Node& linear) {
  return linear.input(ops::kLinearCentre) != ValueId::kNone || linear.input(ops::kLinearFactors) != ValueId::kNone ||
         linear.attributes.integer("rotation") > 1;
}

// The EncodeRows that `producer` can take over, or null.
const Node* encoding_for(const Rewriter& b, const Node& producer, Isa isa) {
  const bool multiplies = producer.is("PackedGemm");
  if (!multiplies && !producer.is("SumNorm") && !producer.is("SequenceAttention")) return nullptr;
  const auto& readers = b.usage().readers(producer.output());
  const auto found = std::ranges::find_if(readers, [](const Node* reader) { return reader->is("EncodeRows"); });
  if (found == readers.end()) return nullptr;
  if (producer.is("SumNorm")) return *found;
  const RowLayout layout = engine_ops::encoding_of((*found)->attributes.integers("encoding")).layout;
  if (b.source().type(producer.output()).dim(-1) != layout.depth) return nullptr;
  // A task must make whole blocks, and still be one of many.
  const int64_t piece =
      multiplies ? cpu::routines_for(isa).panel_width : layout.depth / producer.attributes.integer("heads");
  if (std::lcm(piece, layout.block) > cpu::kMostEncodedColumns) return nullptr;
  const bool only_encoded = b.usage().use_count(producer.output()) == 1 && producer.outputs.size() == 1;
  return !multiplies || (only_encoded && producer.inputs[1] == ValueId::kNone) ? *found : nullptr;
}

}  // namespace

bool has_narrow_kernel(const Graph& graph, const Node& node) {
  for (size_t input = ops::kLinearWeight; input < node.inputs.size(); ++input) {
    if (input != ops::kLinearBias && node.inputs[input] != ValueId::kNone && !graph.constant(node.inputs[input]))
      return false;
  }
  const TensorType& weight = graph.type(node.inputs[ops::kLinearWeight]);
  const TensorType& bias = graph.type(node.input(ops::kLinearBias));
  if (weight.dim(0) == 0 || (bias.present() && bias.dim(0) != weight.dim(0))) return false;
  const int64_t depth = ops::weight_depth(node.attributes, weight);
  const int64_t weight_block = ops::block_of(node.attributes, "block_size", depth);
  const std::string& activations = node.attributes.string("activations");
  if (activations == "float32") {
    const bool decodes = weight.dtype != DType::kUint8 || node.attributes.integer("bits") % 4 == 0;
    return decodes && !transforms(node) && weight_block % 8 == 0;
  }
  const int64_t width = graph.type(node.inputs[0]).fixed(-1);
  if (activations == "bfloat16") {
    return !transforms(node) && weight.dtype == DType::kBFloat16 && depth - width < cpu::kChunk;
  }
  const int64_t block = ops::block_of(node.attributes, "activation_block", depth);
  const int64_t rotation = node.attributes.integer("rotation");
  return weight.dtype == DType::kUint8 && block % cpu::kChunk == 0 && block <= cpu::kLargestBlock &&
         depth - width < block && (weight_block == depth || weight_block == block) &&
         (rotation == 1 || (rotation >= cpu::kChunk && block % rotation == 0));
}

GemmInput encode_input(Rewriter& b, const Node& linear, Isa isa) {
  const Graph& graph = b.source();
  const ValueId x = b.mapped(linear.inputs[0]);
  const std::string activations = linear.is("Linear") ? "float32" : linear.attributes.string("activations");
  if (activations == "float32") return {x};
  if (activations == "bfloat16" && isa < Isa::kAvx512Bf16)
    return {b.cast(b.cast(x, DType::kBFloat16), DType::kFloat32)};

  const int64_t depth = ops::weight_depth(linear.attributes, graph.type(linear.inputs[ops::kLinearWeight]));
  cpu::RowEncoding encoding{{.kind = RowLayout::Kind::kBfloat16, .depth = depth}};
  if (activations == "int8") {
    encoding = {{.kind = cpu::byte_rows_for(isa, !has_byte_dot(isa) && strands_fit_16_bits(graph, linear, isa)),
                 .depth = depth,
                 .block = ops::block_of(linear.attributes, "activation_block", depth),
                 .weight_bits = linear.attributes.integer("bits")},
                linear.attributes.integer("rotation"),
                linear.attributes.integer("norm_limit")};
  }
  const Attributes attributes = {{"encoding", engine_ops::to_integers(encoding)},
                                 {"centre", graph.constant(linear.input(ops::kLinearCentre))},
                                 {"factors", graph.constant(linear.input(ops::kLinearFactors))}};
  return {b.node(engine_ops::encode_rows(), {x}, attributes)[0], encoding.layout};
}

Graph encode_in_producers(const Graph& graph, Isa isa) {
  std::unordered_map<const Node*, ValueId> encoded;
  return rewrite(graph, [&](Rewriter& b, const Node& node) {
    if (const auto done = encoded.find(&node); done != encoded.end()) {
      b.replace(node, {done->second});
      return true;
    }
    const Node* encoding = encoding_for(b, node, isa);
    if (encoding == nullptr) return false;
    Attributes attributes = node.attributes;
    for (const auto& [name, value] : encoding->attributes) attributes.set(name, value);
    const Values outputs = b.node(*node.definition, b.mapped(node.inputs), attributes);
    b.replace(node, outputs);
    encoded[encoding] = outputs.back();
    return true;
  });
}

std::optional<cpu::RowEncoder> encoder_of(const Node& node, Isa isa) {
  const Integers& encoding = node.attributes.integers("encoding");
  if (encoding.empty()) return std::nullopt;
  const auto elements = [&](std::string_view name) {
    const ConstantPtr& constant = node.attributes.tensor(name);
    return constant ? constant->materialize() : Tensor();
  };
  return cpu::RowEncoder(isa, engine_ops::encoding_of(encoding), elements("centre"), elements("factors"));
}

}  // namespace burnish
