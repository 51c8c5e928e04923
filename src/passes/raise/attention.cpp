// Attention: a Softmax between two products, whatever reshapes, scales and masks lie around it.
#include "ir/ops/attention.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "passes/raise/algebra.h"
#include "passes/raise/cuts.h"
#include "passes/raise/head_layout.h"
#include "passes/raise/mask_meaning.h"
#include "passes/raise/rules.h"
#include "passes/raise/score_path.h"

namespace burnish::raising {
namespace {

constexpr ValueId kNone = ValueId::kNone;
using Sources = std::array<std::vector<HeadSource>, 3>;

/// An Attention of the new graph, as it is put together.
struct Draft {
  Values inputs = Values(ops::kAttentionInputs, kNone);
  Attributes attributes;

  /// Whether the Attention's own mask could say this too, exactly, in which case it now does.
  bool take(const Masking& masking) {
    if (masking.key_mask == kNone && !masking.causal) return true;
    const bool masked = inputs[ops::kKeyMask] != kNone;
    const bool causal = attributes.integer("causal") != 0;
    // Where two masks overlap their fills add up, which changes any but an infinite one.
    const bool merges = std::isinf(masking.fill) && masking.fill == attributes.real("mask_fill");
    if ((masked && masking.key_mask != kNone) || ((masked || causal) && !merges)) return false;
    if (!masked) inputs[ops::kKeyMask] = masking.key_mask;
    attributes.set("causal", causal || masking.causal ? 1 : 0);
    attributes.set("mask_fill", masking.fill);
    return true;
  }

  /// Takes the earliest sources that agree on the heads.
  void take(Rewriter& b, const Sources& sources) {
    const int64_t heads = attributes.integer("heads");
    const auto earliest = [&](size_t operand, int64_t count) -> const HeadSource* {
      const auto found =
          std::ranges::find(sources[operand].rbegin(), sources[operand].rend(), count, &HeadSource::heads);
      return found == sources[operand].rend() ? nullptr : &*found;
    };
    std::array<const HeadSource*, 3> chosen = {earliest(0, heads), nullptr, nullptr};
    for (auto key = sources[1].rbegin(); key != sources[1].rend() && chosen[2] == nullptr; ++key) {
      chosen = {chosen[0], &*key, earliest(2, key->heads)};
    }
    if (chosen[0] == nullptr || chosen[2] == nullptr) fail("its queries, keys and values do not have matching heads");
    for (size_t operand = 0; operand < chosen.size(); ++operand) {
      inputs[operand] = build_operand(b, *chosen[operand], uses_up_projection(b, chosen, *chosen[operand]));
    }
    if (chosen[2]->scale != 1) {
      inputs[2] = b.op("Mul", {inputs[2], b.scalar(chosen[2]->scale, b.type(inputs[2]).dtype)});
    }
    attributes.set("kv_heads", chosen[1]->heads == heads ? 0 : chosen[1]->heads);
    attributes.set("scale", static_cast<float>(attributes.real("scale") * chosen[0]->scale * chosen[1]->scale));
  }

  // Parting a Linear that something else still needs would store and compute it twice.
  static bool uses_up_projection(const Rewriter& b, const std::array<const HeadSource*, 3>& all,
                                 const HeadSource& one) {
    if (one.projection == nullptr) return false;
    int64_t columns = 0;
    for (const HeadSource* other : all) columns += other->projection == one.projection ? std::ssize(other->columns) : 0;
    return b.source().type(one.projection->output()).dim(-1) == columns &&
           b.usage().use_count(one.projection->inputs[1]) == 1;
  }

  ValueId build(Rewriter& b) const {
    const ValueId result = b.op("Attention", inputs, attributes);
    if (!b.type(result).shape) fail("the sizes of its queries, keys, values and mask do not fit together");
    return result;
  }
};

/// The leading axes of the scores, as a batch of heads.
struct Stack {
  int64_t heads = 1;

  Stack(const Rewriter& b, const ScorePath& path) {
    const auto wide = std::ranges::find_if(path.shapes, [](const Shape& shape) { return shape.size() > 3; });
    if (wide == path.shapes.end()) {
      if (b.source().type(path.product->inputs[0]).rank() == 3) heads = count_stacked_heads(b, path.product->inputs[0]);
      return;
    }
    heads = element_count(std::span(*wide).subspan(1, wide->size() - 3)).value().value_or(0);
    if (heads < 1) fail("the number of heads is not known");
  }

  /// Of an operand of a MatMul whose result has the shape `scores`.
  Layout layout_of(const TensorType& operand, const Shape& scores, Role row, Role column) const {
    if (operand.dims().size() != scores.size()) fail("its products broadcast operands of different ranks");
    const auto width = operand.dim(row == Role::kFeature ? -2 : -1).value();
    if (!width) fail("the width of a head is not known");
    if (*width == 0) fail("its heads are empty");
    Layout layout(scores.size() - 2);
    if (scores.size() == 3 && operand.dim(0) != 1) {
      layout[0] = {{Role::kBatch, operand.dim(0).divided_by(heads)}, {Role::kHead, heads}};
      if (!layout[0][0].size.known()) fail("its operands do not stack the same number of heads");
    } else if (scores.size() > 3) {
      layout[0] = {{Role::kBatch, operand.dim(0)}};
      Dim stride = 1;
      for (int64_t axis = operand.rank() - 3; axis > 0; stride = stride * scores[axis--]) {
        if (operand.dim(axis) != 1) layout[axis] = {{Role::kHead, scores[axis], stride}};
      }
      if (stride != heads) fail("the number of heads changes between its products");
    }
    layout.push_back({{row, operand.dim(-2)}});
    layout.push_back({{column, operand.dim(-1)}});
    return layout;
  }

  /// What the last axes of `scores` run over, as far as each is one thing.
  ScoreAxes axes_of(const Shape& scores) const {
    using enum ScoreAxis;
    if (scores.size() == 4 && scores[1] == heads) return {kBatch, kHead, kQuery, kKey};
    if (scores.size() == 3 && heads == 1) return {kBatch, kQuery, kKey};
    return {kQuery, kKey};
  }

  /// A value of the source that is broadcast against `scores`, as one that broadcasts into [B, heads, Q, K].
  ValueId per_score(Rewriter& b, ValueId value, const Shape& scores) const {
    const TensorType& type = b.source().type(value);
    const ValueId mapped = b.mapped(value);
    if (type.rank() <= 2 || axes_of(scores).size() == 4) return mapped;
    const std::span<const Dim> lead = std::span(type.dims()).first(type.rank() - 2);
    if (type.rank() == 3 && (heads == 1 || lead[0] == 1)) return b.unsqueeze(mapped, {1});
    if (scores.size() == 3 && lead[0].divided_by(heads).known()) {
      return b.op("Reshape", {b.unsqueeze(mapped, {1}), b.integers({-1, heads, 0, 0})});
    }
    if (type.rank() == 5 && lead[1] == 1 && lead[2] == 1) return b.op("Squeeze", {mapped, b.integers({1})});
    fail("its mask is not laid out by batch and head");
  }

  /// Attention's output, in the shape of the MatMul that it replaces.
  ValueId restored(Rewriter& b, ValueId rows, const Shape& shape) const {
    const int64_t size = b.type(rows).fixed(2) / heads;
    if (shape.size() == 2) return b.op("Squeeze", {rows, b.integers({0})});
    if (shape.size() == 3 && heads == 1) return rows;
    const ValueId split = ops::heads_first(b, rows, heads);
    if (shape.size() == 4) return split;
    if (shape.size() == 3)
      return b.op("Squeeze", {b.op("Reshape", {split, b.integers({-1, 1, 0, size})}), b.integers({1})});
    if (shape.size() != 5) fail("its scores have more than five axes");
    return b.op("Reshape", {b.unsqueeze(split, {1}), b.integers({0, shape[1].offset(), shape[2].offset(), 0, size})});
  }
};

/// Brings the steps between the product and the Softmax to the form: (gate ? scale * product : 0) + the terms.
class ScoreTerms {
 public:
  ScoreTerms(Rewriter& b, const Stack& stack, const Shape& scores, DType dtype)
      : b_(b), stack_(stack), queries_(scores[scores.size() - 2]), keys_(scores.back()), dtype_(dtype) {}

  void apply(const ScoreStep& step) {
    const MaskQuery query{step.operand, stack_.axes_of(step.scores), queries_, keys_};
    if (step.kind == ScoreStep::Kind::kScale) {
      scale_ *= step.factor;
      if (!terms_.empty()) terms_ = {{b_.op("Mul", {sum(), b_.scalar(step.factor, dtype_)})}};
    } else if (step.kind == ScoreStep::Kind::kAdd) {
      terms_.push_back({stack_.per_score(b_, step.operand, step.scores), masking_of_bias(b_, query)});
    } else if (step.kind == ScoreStep::Kind::kSubtract) {
      terms_.push_back({b_.op("Neg", {stack_.per_score(b_, step.operand, step.scores)})});
    } else {
      replace(step, query);
    }
  }

  void finish(Draft& draft) {
    std::erase_if(terms_, [&](const Term& term) { return term.masking && draft.take(*term.masking); });
    draft.inputs[ops::kBias] = terms_.empty() ? kNone : sum();
    draft.inputs[ops::kGate] = gate_;
    draft.attributes.set("scale", static_cast<float>(scale_));
  }

 private:
  struct Term {
    ValueId value;
    std::optional<Masking> masking;
  };

  void replace(const ScoreStep& step, const MaskQuery& query) {
    const bool hiding = step.kind == ScoreStep::Kind::kReplaceIf;
    const ValueId condition = stack_.per_score(b_, step.operand, step.scores);
    const ValueId kept = hiding ? b_.op("Not", {condition}) : condition;
    const auto fill = number_in(b_.source(), step.fill);
    // Adding a score to such a fill leaves the fill, so it need not be gated.
    const bool absorbs = fill && *fill <= ops::kHidingBias;
    const auto masking =
        absorbs && terms_.empty() ? masking_of_condition(b_, query, hiding, static_cast<float>(*fill)) : std::nullopt;
    terms_ = {{b_.op("Where", {kept, sum(), stack_.per_score(b_, step.fill, step.scores)}), masking}};
    if (!absorbs) gate_ = gate_ == kNone ? kept : b_.op("And", {gate_, kept});
  }

  ValueId sum() {
    ValueId total = terms_.empty() ? b_.scalar(0, dtype_) : terms_[0].value;
    for (size_t i = 1; i < terms_.size(); ++i) total = b_.op("Add", {total, terms_[i].value});
    return total;
  }

  Rewriter& b_;
  const Stack& stack_;
  Dim queries_;
  Dim keys_;
  DType dtype_;
  double scale_ = 1;
  std::vector<Term> terms_;
  ValueId gate_ = kNone;
};

ValueId build_from_path(Rewriter& b, const ScorePath& path, const Node& mixing) {
  const Graph& graph = b.source();
  const Stack stack(b, path);
  const Shape& scores = graph.type(path.product->output()).dims();
  const Shape& result = graph.type(mixing.output()).dims();
  const auto sources_of = [&](ValueId operand, const Shape& whole, Role row, Role column) {
    return find_head_sources(b, operand, stack.layout_of(graph.type(operand), whole, row, column), stack.heads);
  };
  Draft draft{.attributes = find_operator("Attention")->attributes};
  draft.attributes.set("heads", stack.heads);
  if (path.guarded) draft.attributes.set("guard", "nan");
  ScoreTerms terms(b, stack, scores, graph.type(mixing.output()).dtype);
  for (const ScoreStep& step : path.steps) terms.apply(step);
  terms.finish(draft);
  draft.take(b, {sources_of(path.product->inputs[0], scores, Role::kPosition, Role::kFeature),
                 sources_of(path.product->inputs[1], scores, Role::kFeature, Role::kPosition),
                 sources_of(mixing.inputs[1], result, Role::kPosition, Role::kFeature)});
  const auto is_single = [&](size_t operand) { return b.type(draft.inputs[operand]).dim(0) == 1; };
  if (is_single(ops::kQuery) && !(is_single(ops::kKey) && is_single(ops::kValue))) {
    fail("one set of queries is broadcast over a batch of keys or values");
  }
  return stack.restored(b, draft.build(b), result);
}

// Once more is known about the sizes, a bias may turn out to be a mask, and an operand to have a plainer source.
ValueId build_refined(Rewriter& b, const Node& node) {
  const Graph& graph = b.source();
  const auto type = [&](size_t input) -> const TensorType& { return graph.type(node.inputs[input]); };
  const ops::HeadSizes sizes = ops::head_sizes(node.attributes, type(0), type(1), type(2));
  Draft draft{b.mapped(node.inputs), node.attributes};
  draft.inputs.resize(ops::kAttentionInputs, kNone);
  if (node.input(ops::kBias) != kNone) {
    using enum ScoreAxis;
    const auto masking =
        masking_of_bias(b, {node.inputs[ops::kBias], {kBatch, kHead, kQuery, kKey}, type(0).dim(-2), type(1).dim(-2)});
    if (masking && draft.take(*masking)) draft.inputs[ops::kBias] = kNone;
  }
  Sources sources;
  for (size_t operand = 0; operand < sources.size(); ++operand) {
    const int64_t heads = operand == 0 ? sizes.heads : sizes.kv_heads;
    const Digit batch{Role::kBatch, type(operand).dim(0)};
    const Digit head{Role::kHead, heads, sizes.heads / heads};
    const Digit position{Role::kPosition, type(operand).dim(-2)};
    const Digit feature{Role::kFeature, operand == 2 ? sizes.value_size : sizes.key_size};
    sources[operand] = find_head_sources(b, node.inputs[operand],
                                         type(operand).rank() == 4 ? Layout{{batch}, {head}, {position}, {feature}}
                                                                   : Layout{{batch}, {position}, {head, feature}},
                                         sizes.heads);
  }
  draft.take(b, sources);
  return draft.build(b);
}

}  // namespace

bool raise_attention(Raiser& b, const Node& node) {
  const bool raised = node.is("Attention");
  const Node* softmax = node.is("MatMul") ? softmax_before(b, node) : nullptr;
  if (!raised && softmax == nullptr) return false;
  try {
    b.replace(node, {raised ? build_refined(b, node) : build_from_path(b, trace_scores(b, node, *softmax), node)});
    return true;
  } catch (const Error& error) {
    return !raised && b.decline("Attention", *softmax, error.what());
  }
}

}  // namespace burnish::raising
