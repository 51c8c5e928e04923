#include "compiler/decoding/decomposed_attention.h"

#include <algorithm>
#include <optional>

#include "ir/caches.h"
#include "ir/ops/attention.h"
#include "passes/raise/algebra.h"
#include "passes/raise/cuts.h"

namespace burnish {
namespace {

using raising::number_in;

constexpr ValueId kNone = ValueId::kNone;

// The Concat of a past and new positions that `operand` is, perhaps with each head repeated for its group.
const Node* cache_of(const Rewriter& b, ValueId operand) {
  const Graph& graph = b.source();
  if (const Node* repeat = b.usage().producer(operand, "Gather")) {
    const ConstantPtr indices = graph.constant(repeat->inputs[1]);
    const TensorType& cache = graph.type(repeat->inputs[0]);
    if (!indices || indices->shape().rank() != 1 || repeat->attributes.integer("axis") != 1) return nullptr;
    if (!cache.shape || cache.rank() != 4 || !cache.dim(1).value()) return nullptr;
    const Tensor heads = indices->materialize();
    if (cache.fixed(1) == 0 || heads.count() % cache.fixed(1) != 0) return nullptr;
    for (int64_t head = 0; head < heads.count(); ++head) {
      if (heads.integer_at(head) != head / (heads.count() / cache.fixed(1))) return nullptr;
    }
    operand = repeat->inputs[0];
  }
  const Node* joined = b.usage().producer(operand, "Concat");
  if (joined == nullptr || joined->inputs.size() != 2 || joined->attributes.integer("axis") != kCacheAxis)
    return nullptr;
  const TensorType& type = graph.type(operand);
  return type.shape && type.rank() == 4 && type.dim(1).value() && type.dim(3).value() ? joined : nullptr;
}

/// Reads a bias [..., S, P + S] as DecoderAttention's own.
class CausalBias {
 public:
  CausalBias(const Rewriter& b, Dim past, Dim fresh) : b_(b), past_(std::move(past)), fresh_(std::move(fresh)) {}

  bool read(ValueId bias) {
    const Node* choice = b_.usage().producer(bias, "Where");
    const Node* fills = choice != nullptr ? b_.usage().producer(choice->inputs[1], "Where") : nullptr;
    if (fills == nullptr || number(choice->inputs[2]) != 0 || compared(fills->inputs[0], "Equal") != 0) return false;
    const double own = number(fills->inputs[1]).value_or(0);
    return own <= ops::kHidingBias && number(fills->inputs[2]) == 2 * own && read_hidden(choice->inputs[0]) && causal_;
  }

  ValueId mask() const { return mask_; }
  int64_t window() const { return window_; }

 private:
  std::optional<double> number(ValueId value) const { return number_in(b_.source(), value); }

  bool counts_from(ValueId value, const Dim& first) const {
    const Node* range = b_.usage().producer(value, "Range");
    const auto holds = [&](size_t input, const Dim& size) {
      return b_.source().type(range->inputs[input]).contents == std::vector{size};
    };
    return range != nullptr && holds(0, first) && holds(1, past_ + fresh_) && holds(2, 1);
  }

  // What `value` is a view of, if it has this shape.
  ValueId viewed(ValueId value, const Shape& shape) const {
    const Node* view = b_.usage().producer(value);
    return view != nullptr && raising::is_view(*view) && b_.source().type(value).shape == shape ? view->inputs[0]
                                                                                                : kNone;
  }

  // The number with which `condition` compares k - q.
  std::optional<double> compared(ValueId condition, std::string_view op) const {
    const Node* comparison = b_.usage().producer(condition, op);
    const Node* distance = comparison != nullptr ? b_.usage().producer(comparison->inputs[0], "Sub") : nullptr;
    const bool found = distance != nullptr && counts_from(distance->inputs[0], 0) &&
                       counts_from(viewed(distance->inputs[1], {fresh_, 1}), past_);
    return found ? number(comparison->inputs[1]) : std::nullopt;
  }

  bool read_hidden(ValueId hidden) {
    if (const Node* either = b_.usage().producer(hidden, "Or")) {
      return read_hidden(either->inputs[0]) && read_hidden(either->inputs[1]);
    }
    if (compared(hidden, "Greater") == 0) return causal_ = true;
    if (const auto least = compared(hidden, "Less")) {
      constexpr double kFarthest = 1e15;
      if (window_ != 0 || *least > 0 || *least < -kFarthest) return false;
      window_ = 1 - static_cast<int64_t>(*least);
      return true;
    }
    const TensorType& type = b_.source().type(hidden);
    if (mask_ != kNone || !type.shape || type.rank() != 4) return false;
    const Node* negation = b_.usage().producer(viewed(hidden, {type.dim(0), 1, 1, type.dim(3)}), "Not");
    if (negation == nullptr || b_.source().type(negation->output()).shape != Shape{type.dim(0), type.dim(3)})
      return false;
    mask_ = negation->inputs[0];
    return true;
  }

  const Rewriter& b_;
  Dim past_;
  Dim fresh_;
  bool causal_ = false;
  int64_t window_ = 0;
  ValueId mask_ = kNone;
};

// [B, S, heads * D] in the new graph, of a value in either layout.
ValueId as_rows(Rewriter& b, ValueId value) {
  const TensorType& type = b.source().type(value);
  if (type.rank() == 3) return b.mapped(value);
  const Node* transpose = b.usage().producer(value, "Transpose");
  if (transpose == nullptr || raising::permutation_of(b.source(), *transpose) != Integers{0, 2, 1, 3}) {
    return ops::heads_merged(b, b.mapped(value));
  }
  return b.op("Reshape", {b.mapped(transpose->inputs[0]), b.integers({0, 0, type.fixed(1) * type.fixed(3)})});
}

bool raise_cached(Rewriter& b, const Node& node) {
  const Graph& graph = b.source();
  if (!node.is("Attention") || node.inputs.size() != ops::kBias + 1 || !graph.type(node.output()).shape) return false;
  const bool plain = node.attributes.integer("causal") == 0 && node.inputs[ops::kKeyMask] == kNone &&
                     node.inputs[ops::kDistanceBias] == kNone &&
                     ops::softmax_guard(node.attributes) == ops::SoftmaxGuard::kNone;
  const Node* keys = cache_of(b, node.inputs[ops::kKey]);
  const Node* values = cache_of(b, node.inputs[ops::kValue]);
  if (!plain || keys == nullptr || values == nullptr) return false;
  const auto same_sizes = [&](size_t input) {
    const Shape& key = graph.type(keys->inputs[input]).dims();
    return std::equal(key.begin(), key.end() - 1, graph.type(values->inputs[input]).dims().begin());
  };
  const TensorType& query = graph.type(node.inputs[ops::kQuery]);
  const TensorType& fresh = graph.type(keys->inputs[1]);
  if (!same_sizes(0) || !same_sizes(1) || query.dim(0) != fresh.dim(0) || query.dim(-2) != fresh.dim(kCacheAxis)) {
    return false;
  }
  CausalBias bias(b, graph.type(keys->inputs[0]).dim(kCacheAxis), fresh.dim(kCacheAxis));
  if (!bias.read(node.inputs[ops::kBias])) return false;
  if (bias.mask() != kNone && graph.type(bias.mask()).dim(0) != query.dim(0)) return false;

  const Values results =
      b.node(*find_operator("DecoderAttention"),
             {as_rows(b, node.inputs[ops::kQuery]), as_rows(b, keys->inputs[1]), as_rows(b, values->inputs[1]),
              b.mapped(keys->inputs[0]), b.mapped(values->inputs[0]), b.mapped(bias.mask())},
             {{"heads", node.attributes.integer("heads")},
              {"kv_heads", fresh.fixed(1)},
              {"scale", node.attributes.real("scale")},
              {"window", bias.window()}});
  if (!b.type(results.front()).shape) return false;
  b.replace(node, results);
  // Whatever reads the caches from here on, as the graph's outputs do, reads the presents.
  b.replace(keys->output(), results[1]);
  b.replace(values->output(), results[2]);
  return true;
}

}  // namespace

Graph raise_decoder_attention(Graph graph) {
  // Inside a subgraph, the presents could not stand for values that the graph around it reads.
  const bool flat = std::ranges::all_of(graph.body.nodes, [](const Node& node) { return node.blocks.empty(); });
  if (!flat || cache_pairs(signature_of(graph)).empty()) return graph;
  return rewrite(graph, &raise_cached);
}

}  // namespace burnish
