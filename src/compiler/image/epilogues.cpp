#include <limits>

#include "compiler/image/lowering.h"
#include "compiler/image/ops.h"
#include "ir/rewriter.h"

namespace burnish {
namespace {

using Function = cpu::Epilogue::Function;

std::optional<float> bound_of(const Graph& graph, ValueId bound, float omitted) {
  if (bound == ValueId::kNone) return omitted;
  const ConstantPtr constant = graph.constant(bound);
  if (!constant || constant->shape().count() != 1) return std::nullopt;
  return static_cast<float>(constant->materialize().real_at(0));
}

// Its function is kNone for any other node.
cpu::Epilogue activation_of(const Graph& graph, const Node& node) {
  if (node.is("Relu")) return {Function::kRelu};
  if (node.is("LeakyRelu")) return {.function = Function::kLeakyRelu, .slope = node.attributes.real("alpha")};
  if (node.is("HardSwish")) return {Function::kHardSwish};
  if (node.is("Gelu")) return {node.attributes.string("approximate") == "tanh" ? Function::kGeluTanh : Function::kGelu};
  if (node.is("Silu")) return {Function::kSilu};
  if (node.is("Sigmoid")) return {Function::kSigmoid};
  if (node.is("Tanh")) return {Function::kTanh};
  if (!node.is("Clip")) return {};
  const auto low = bound_of(graph, node.input(1), -std::numeric_limits<float>::infinity());
  const auto high = bound_of(graph, node.input(2), std::numeric_limits<float>::infinity());
  return low && high ? cpu::Epilogue{.function = Function::kClip, .low = *low, .high = *high} : cpu::Epilogue();
}

/// A product, and what follows it that its epilogue can do.
struct Chain {
  const Node* product;
  cpu::Epilogue epilogue;
  ValueId residual = ValueId::kNone;
};

// Each node is first built on its own, and then left unused by the longer chain that takes it in.
class EpilogueFusion {
 public:
  explicit EpilogueFusion(FunctionRef<bool(const Node&)> takes_epilogue) : takes_epilogue_(takes_epilogue) {}

  bool operator()(Rewriter& b, const Node& node) {
    if (takes_epilogue_(node)) {
      chains_.emplace(node.output(), Chain{&node});
      return false;
    }
    const std::optional<Chain> chain = node.is("Add") ? with_residual(b, node) : with_activation(b, node);
    if (!chain) return false;
    chains_.emplace(node.output(), *chain);
    const Node& product = *chain->product;
    const Values inputs = {product.inputs[0], product.inputs[1], product.input(2), chain->residual};
    b.set_scope(product.scope);
    b.replace(node, b.node(*product.definition, b.mapped(inputs),
                           image_ops::with_epilogue(product.attributes, chain->epilogue)));
    return true;
  }

 private:
  // The chain that ends in `value`, if nothing else reads that.
  const Chain* open_chain(const Rewriter& b, ValueId value) const {
    const auto found = chains_.find(value);
    if (found == chains_.end()) return nullptr;
    return b.usage().sole_producer(value, b.usage().producer(value)->op) != nullptr ? &found->second : nullptr;
  }

  std::optional<Chain> with_activation(const Rewriter& b, const Node& node) const {
    const Chain* chain = open_chain(b, node.input(0));
    if (chain == nullptr || chain->epilogue.function != Function::kNone) return std::nullopt;
    const cpu::Epilogue epilogue = activation_of(b.source(), node);
    if (epilogue.function == Function::kNone || !b.source().type(node.output()).shape) return std::nullopt;
    return Chain{chain->product, epilogue, chain->residual};
  }

  std::optional<Chain> with_residual(const Rewriter& b, const Node& add) const {
    const Graph& graph = b.source();
    if (!graph.type(add.output()).shape || graph.type(add.inputs[0]).shape != graph.type(add.inputs[1]).shape) {
      return std::nullopt;
    }
    for (const size_t side : {0, 1}) {
      const Chain* chain = open_chain(b, add.inputs[side]);
      if (chain == nullptr || chain->residual != ValueId::kNone) continue;
      Chain longer{chain->product, chain->epilogue, add.inputs[1 - side]};
      longer.epilogue.residual_last = longer.epilogue.function != Function::kNone;
      return longer;
    }
    return std::nullopt;
  }

  FunctionRef<bool(const Node&)> takes_epilogue_;
  std::unordered_map<ValueId, Chain> chains_;
};

}  // namespace

Graph fuse_epilogues(const Graph& graph, FunctionRef<bool(const Node&)> takes_epilogue) {
  EpilogueFusion fusion(takes_epilogue);
  return rewrite(graph, [&](Rewriter& b, const Node& node) { return fusion(b, node); });
}

}  // namespace burnish
