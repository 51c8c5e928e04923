#include "compiler/cpu_lowering.h"

#include <algorithm>
#include <unordered_map>

#include "compiler/engine_ops.h"
#include "compiler/norm_operands.h"
#include "compiler/quantized/tables.h"
#include "compiler/row_encoding.h"
#include "ir/ops/attention.h"
#include "ir/rewriter.h"
#include "runtime/cpu/gemm.h"
#include "runtime/cpu/kernels.h"

namespace burnish {
namespace {

using cpu::Activation;

/// A Linear, and what follows it that its epilogue can do.
struct LinearChain {
  const Node* linear = nullptr;
  Activation activation = Activation::kNone;
  ValueId residual = ValueId::kNone;
};

// The chain that ends with `node`, if one does.
LinearChain match_chain(const Rewriter& b, const Node& node) {
  const Graph& graph = b.source();
  if (ops::is_linear(node)) return {cpu_implements(graph, node) ? &node : nullptr};
  if (const Activation activation = activation_of(graph, node); activation != Activation::kNone) {
    const Node* linear = b.usage().producer(node.inputs[0]);
    const bool alone =
        linear != nullptr && ops::is_linear(*linear) && b.usage().sole_producer(node.inputs[0], linear->op) != nullptr;
    return {alone && cpu_implements(graph, *linear) ? linear : nullptr, activation};
  }
  if (!node.is("Add") || graph.type(node.inputs[0]).shape != graph.type(node.inputs[1]).shape) return {};
  for (const size_t side : {0, 1}) {
    const Node* before = b.usage().producer(node.inputs[side]);
    if (before == nullptr || before->is("Add") || b.usage().sole_producer(node.inputs[side], before->op) == nullptr)
      continue;
    const LinearChain chain = match_chain(b, *before);
    if (chain.linear != nullptr) return {chain.linear, chain.activation, node.inputs[1 - side]};
  }
  return {};
}

/// Each Linear's input is encoded once, however many chains take that Linear in.
using GemmInputs = std::unordered_map<const Node*, GemmInput>;

ValueId build_gemm(Rewriter& b, const LinearChain& chain, Isa isa, GemmInputs& known) {
  const Node& linear = *chain.linear;
  if (!known.contains(&linear)) known[&linear] = encode_input(b, linear, isa);
  const GemmInput& input = known[&linear];
  Values inputs = {input.rows, b.mapped(chain.residual), b.mapped(linear.input(ops::kLinearBias))};
  for (const size_t operand : kPackedOperands) {
    const ConstantPtr matrix = b.source().constant(linear.input(operand));
    inputs.push_back(matrix ? b.constant(Constant::packed(matrix, cpu::routines_for(isa).panel_width))
                            : ValueId::kNone);
  }
  const ConstantPtr weights = b.source().constant(linear.inputs[ops::kLinearWeight]);
  const bool nibbles = weights->dtype() == DType::kUint8 && linear.attributes.integer("bits") == 4;
  return b.node(engine_ops::gemm(), inputs,
                {{"widths", Integers{weights->rows()}},
                 {"activation", static_cast<int64_t>(chain.activation)},
                 {"reads", engine_ops::to_integers({input.layout})},
                 {"weight_type", static_cast<int64_t>(nibbles ? DType::kUint4 : weights->dtype())}})[0];
}

ValueId build_sum_norm(Rewriter& b, const Node& norm, bool fuse) {
  const auto is_left_over = [&](const Node& add) { return match_chain(b, add).linear == nullptr; };
  const Values inputs = fuse ? norm_operands(b, norm, cpu::kMaxNormTerms, is_left_over)
                             : b.mapped({norm.inputs[1], norm.input(2), ValueId::kNone, norm.inputs[0]});
  return b.node(engine_ops::sum_norm(), inputs, norm.attributes)[0];
}

ValueId build_attention(Rewriter& b, const Node& node) {
  Values inputs = b.mapped(node.inputs);
  inputs.resize(ops::kAttentionInputs, ValueId::kNone);
  if (ValueId& mask = inputs[ops::kKeyMask]; mask != ValueId::kNone) {
    mask = ops::mask_to_bias(b, mask, node.attributes.real("mask_fill"), DType::kFloat32);
  }
  inputs.insert(inputs.begin() + ops::kBias, 4, ValueId::kNone);  // No starts, and no positions.
  return b.node(engine_ops::sequence_attention(), inputs, node.attributes)[0];
}

ValueId build_pool(Rewriter& b, const Node& node) {
  const Values inputs = b.mapped(node.inputs);
  return b.node(engine_ops::sequence_pool(), {inputs[0], b.cast(inputs[1], DType::kFloat32)}, node.attributes)[0];
}

// Each Linear of a chain is first built on its own, and then left unused by the longer chain that takes it in.
bool lower(Rewriter& b, const Node& node, Isa isa, bool fuse, GemmInputs& inputs) {
  const LinearChain chain = fuse || ops::is_linear(node) ? match_chain(b, node) : LinearChain();
  ValueId result = ValueId::kNone;
  if (chain.linear != nullptr) result = build_gemm(b, chain, isa, inputs);
  if (node.definition->large() && cpu_implements(b.source(), node)) {
    if (node.is("LayerNorm") || node.is("RMSNorm")) result = build_sum_norm(b, node, fuse);
    if (node.is("Attention")) result = build_attention(b, node);
    if (node.is("Pool")) result = build_pool(b, node);
    if (node.is("GatherQuantized")) result = build_packed_gather(b, node, cpu::routines_for(isa).panel_width);
  }
  if (result != ValueId::kNone) b.replace(node, {result});
  return result != ValueId::kNone;
}

/// A product of two Gemms of one input, of which the first has an activation.
struct GatedPair {
  const Node* gate;
  const Node* value;
};

std::optional<GatedPair> gated_pair(const Rewriter& b, const Node& product) {
  if (!product.is("Mul")) return std::nullopt;
  GatedPair pair{b.usage().sole_producer(product.inputs[0], "PackedGemm"),
                 b.usage().sole_producer(product.inputs[1], "PackedGemm")};
  if (pair.gate == nullptr || pair.value == nullptr) return std::nullopt;
  if (pair.gate->attributes.integer("activation") == 0) std::swap(pair.gate, pair.value);
  const Attributes& gate = pair.gate->attributes;
  const Attributes& value = pair.value->attributes;
  const auto depth_of = [&](const Node* gemm) {
    return b.source().type(gemm->inputs[cpu::kFirstMatrixOperand + cpu::kGemmWeights]).dim(1);
  };
  const bool alike = pair.gate->inputs[0] == pair.value->inputs[0] && depth_of(pair.gate) == depth_of(pair.value) &&
                     gate.integers("widths") == value.integers("widths") &&
                     gate.integer("weight_type") == value.integer("weight_type");
  const bool plain = pair.gate->inputs[1] == ValueId::kNone && pair.value->inputs[1] == ValueId::kNone &&
                     value.integer("activation") == 0;
  return alike && plain && gate.integer("activation") != 0 ? std::optional(pair) : std::nullopt;
}

void append_matrix(Rewriter& b, const Node& gemm, Values& inputs) {
  for (size_t operand = 0; operand < cpu::kOperandsPerMatrix; ++operand) {
    inputs.push_back(b.mapped(gemm.input(cpu::kFirstMatrixOperand + operand)));
  }
}

bool merge_gated(Rewriter& b, const Node& node) {
  const std::optional<GatedPair> pair = gated_pair(b, node);
  if (!pair) return false;
  Values inputs = {b.mapped(pair->gate->inputs[0]), ValueId::kNone};
  append_matrix(b, *pair->gate, inputs);
  append_matrix(b, *pair->value, inputs);
  Attributes attributes = pair->gate->attributes;
  attributes.set("gated", 1);
  b.replace(node, b.node(engine_ops::gemm(), inputs, attributes));
  return true;
}

// Builds every plain Gemm of this node's input as one. Its siblings build the same node, which the builder shares.
bool merge_gemms(Rewriter& b, const Node& node) {
  const auto weights_of = [&](const Node& gemm) -> const TensorType& {
    return b.source().type(gemm.inputs[cpu::kFirstMatrixOperand + cpu::kGemmWeights]);
  };
  const auto is_gated = [&](const Node& gemm) {
    const std::vector<const Node*>& readers = b.usage().readers(gemm.output());
    return readers.size() == 1 && gated_pair(b, *readers.front());
  };
  const auto is_plain = [&](const Node& gemm) {
    return gemm.is("PackedGemm") && gemm.inputs[0] == node.input(0) && gemm.inputs[1] == ValueId::kNone &&
           gemm.attributes.integer("activation") == 0 &&
           gemm.attributes.integer("weight_type") == node.attributes.integer("weight_type") &&
           weights_of(gemm).dim(1) == weights_of(node).dim(1) &&
           (gemm.inputs[2] == ValueId::kNone || b.source().constant(gemm.inputs[2])) && !is_gated(gemm);
  };
  if (!is_plain(node)) return false;
  Values inputs = {b.mapped(node.inputs[0]), ValueId::kNone};
  Integers widths;
  size_t own = 0;
  for (const Node* sibling : b.usage().readers(node.inputs[0])) {
    if (!is_plain(*sibling)) continue;
    if (sibling == &node) own = widths.size();
    append_matrix(b, *sibling, inputs);
    widths.push_back(sibling->attributes.integers("widths")[0]);
  }
  Attributes attributes = node.attributes;
  attributes.set("widths", widths);
  b.replace(node, {b.node(engine_ops::gemm(), inputs, attributes)[own]});
  return true;
}

// Kernels index by these sizes without looking, so that they agree must be proved, not just possible.
bool same_sizes(const TensorType& a, const TensorType& b, int64_t axes) {
  return std::equal(a.dims().begin(), a.dims().begin() + axes, b.dims().begin());
}

}  // namespace

Activation activation_of(const Graph& graph, const Node& node) {
  if (graph.type(node.input(0)).dtype != DType::kFloat32) return Activation::kNone;
  if (node.is("Gelu")) {
    return node.attributes.string("approximate") == "tanh" ? Activation::kGeluTanh : Activation::kGelu;
  }
  if (node.is("Relu")) return Activation::kRelu;
  if (node.is("Silu")) return Activation::kSilu;
  if (node.is("Sigmoid")) return Activation::kSigmoid;
  return node.is("Tanh") ? Activation::kTanh : Activation::kNone;
}

bool cpu_implements(const Graph& graph, const Node& node) {
  const auto type = [&](size_t input) -> const TensorType& { return graph.type(node.input(input)); };
  if (activation_of(graph, node) != Activation::kNone || gathers_from_panels(graph, node)) return true;
  // Without a shape, the operator's rule has not accepted the inputs.
  if (type(0).dtype != DType::kFloat32 || !graph.type(node.output()).shape) return false;
  if (node.is("Linear")) {
    return graph.constant(node.inputs[1]) && type(0).dim(-1) == type(1).dim(1) && element_count(type(1).dims()) != 0 &&
           (!type(2).present() || type(2).dim(0) == type(1).dim(0));
  }
  if (node.is("QuantizedLinear")) return has_narrow_kernel(graph, node);
  if (node.is("LayerNorm")) return type(0).dim(-1) == type(1).dim(0) && type(0).dim(-1) == type(2).dim(0);
  if (node.is("RMSNorm")) return type(0).dim(-1) == type(1).dim(0);
  if (node.is("GroupNorm") || node.is("Rotary")) return true;
  if (node.is("Attention"))
    return !type(ops::kDistanceBias).present() || graph.constant(node.inputs[ops::kDistanceBias]);
  return node.is("Pool") && same_sizes(type(0), type(1), 2);
}

Graph lower_for_cpu(const Graph& graph, Isa isa, bool fuse) {
  GemmInputs inputs;
  Graph lowered = rewrite(graph, [&](Rewriter& b, const Node& node) { return lower(b, node, isa, fuse, inputs); });
  if (!fuse) return lowered;
  Graph merged =
      rewrite(lowered, [](Rewriter& b, const Node& node) { return merge_gated(b, node) || merge_gemms(b, node); });
  const auto is_encoded = [](const auto& entry) { return entry.second.layout.kind != cpu::RowLayout::Kind::kNone; };
  return std::ranges::any_of(inputs, is_encoded) ? encode_in_producers(merged, isa) : merged;
}

}  // namespace burnish
