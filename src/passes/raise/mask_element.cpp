#include "passes/raise/mask_element.h"

#include <algorithm>
#include <cmath>

#include "passes/masks.h"

namespace burnish::raising {
namespace {

constexpr ValueId kNone = ValueId::kNone;
using Operands = std::span<const Element>;

bool holds_indices(DType dtype) { return dtype == DType::kInt64 || dtype == DType::kInt32; }

std::optional<IndexForm> index_after(const Node& node, Operands operands) {
  if (!std::ranges::all_of(operands, [](const Element& operand) { return operand.index.has_value(); })) return {};
  const IndexForm& first = *operands.front().index;
  const IndexForm& last = *operands.back().index;
  if (node.is("Cast") || node.is("Identity")) return first;
  if (node.is("Neg")) return first.scaled(-1);
  if (node.is("Add")) return sum_of(first, last);
  if (node.is("Sub")) return sum_of(first, last.scaled(-1));
  if (node.is("Mul") && last.is_constant()) return first.scaled(last.offset);
  if (node.is("Mul") && first.is_constant()) return last.scaled(first.offset);
  return std::nullopt;
}

// A form that is not negative exactly where the comparison holds.
std::optional<IndexForm> margin_of(const Node& node, Operands operands) {
  const bool less = node.is("Less") || node.is("LessOrEqual");
  if (!less && !node.is("Greater") && !node.is("GreaterOrEqual")) return std::nullopt;
  if (!operands[0].index || !operands[1].index) return std::nullopt;
  auto margin = sum_of(*operands[less ? 1 : 0].index, operands[less ? 0 : 1].index->scaled(-1));
  if (margin && (node.is("Less") || node.is("Greater"))) margin->offset = margin->offset - 1;
  return margin;
}

std::optional<Cases> cases_after(const Graph& graph, const Node& node, Operands operands) {
  Cases result{};
  for (const Element& operand : operands) {
    if (!operand.cases || operand.cases->flag == kNone) continue;
    if (result.flag != kNone && result.flag != operand.cases->flag) return std::nullopt;
    result = *operand.cases;
  }
  for (size_t which = 0; which < result.values.size(); ++which) {
    const auto& [tested, side, number] = result.implication;
    std::vector<double> elements;
    for (const Element& operand : operands) {
      const bool implied = tested != kNone && operand.per_key == tested && side == ((which & Cases::kFlagged) != 0);
      const bool unchosen = node.is("Where") && !elements.empty() && (elements[0] != 0) != (elements.size() == 1);
      if (!operand.cases && !implied && !unchosen) return std::nullopt;
      elements.push_back(operand.cases ? operand.cases->values[which] : number);
    }
    const auto value = evaluate_element(graph, node, elements);
    if (!value) return std::nullopt;
    result.values[which] = *value;
  }
  return result;
}

std::optional<MaskLine> line_after(const Node& node, Operands operands, DType dtype) {
  const size_t side = operands[0].line ? 0 : operands.size() - 1;
  if (!operands[side].line || !is_floating(dtype)) return std::nullopt;
  const auto [mask, slope, intercept] = *operands[side].line;
  if (node.is("Cast") && slope == 1 && intercept == 0) return MaskLine{mask};
  if (node.is("Neg")) return MaskLine{mask, -slope, -intercept};
  const auto other = operands.size() == 2 ? operands[1 - side].number() : std::nullopt;
  if (!other) return std::nullopt;
  if (node.is("Mul")) return MaskLine{mask, slope * *other, intercept * *other};
  if (node.is("Add")) return MaskLine{mask, slope, intercept + *other};
  if (!node.is("Sub")) return std::nullopt;
  return side == 0 ? MaskLine{mask, slope, intercept - *other} : MaskLine{mask, -slope, *other - intercept};
}

// The node again, on [B, K] in place of the scores' shape.
ValueId per_key_after(Rewriter& b, const Node& node, Operands operands) {
  const auto varies = [](const Element& operand) { return operand.per_key != kNone; };
  if (std::ranges::none_of(operands, varies)) return kNone;
  Values inputs;
  for (size_t input = 0; input < operands.size(); ++input) {
    const Element& operand = operands[input];
    if (!varies(operand) && !operand.number()) return kNone;
    const DType dtype = b.source().type(node.inputs[input]).dtype;
    inputs.push_back(varies(operand) || dtype == DType::kUndefined ? operand.per_key
                                                                   : b.scalar(*operand.number(), dtype));
  }
  return b.node(*node.definition, inputs, node.attributes)[0];
}

Cases::Implication implication_of(const Node& node, Operands operands) {
  if (node.is("Cast")) return {operands[0].per_key, false, 0};
  for (size_t side = 0; node.is("Equal") && side < 2; ++side) {
    if (const auto number = operands[1 - side].number()) return {operands[side].per_key, true, *number};
  }
  return {};
}

}  // namespace

Element Element::uniform(double number, DType dtype) {
  constexpr double kLargestExact = 0x1p53;
  if (!is_floating(dtype) && std::abs(number) >= kLargestExact) return {};
  Element element{.cases = Cases{{number, number, number, number}}};
  if (holds_indices(dtype)) element.index = IndexForm{static_cast<int64_t>(number)};
  return element;
}

Element Element::of_keys(const Builder& b, ValueId per_key) {
  if (b.type(per_key).dtype == DType::kBool) return {.cases = Cases{{0, 0, 1, 1}, per_key}, .per_key = per_key};
  return {.line = MaskLine{per_key}, .per_key = per_key};
}

Element Element::is_not_negative(const IndexForm& form, const Dim& queries, const Dim& keys) {
  IndexForm opposite = form.scaled(-1);
  opposite.offset = opposite.offset - 1;
  if (form.never_negative() || opposite.never_negative()) return uniform(form.never_negative() ? 1 : 0, DType::kBool);
  const auto means_not_future = [&](const IndexForm& margin) {
    return margin.has_factors(0, 1, -1) && margin.offset == keys - queries &&
           margin[ScoreAxis::kQuery].extent == queries && margin[ScoreAxis::kKey].extent == keys;
  };
  if (means_not_future(form)) return {.cases = Cases{{1, 0, 1, 0}}};
  if (means_not_future(opposite)) return {.cases = Cases{{0, 1, 0, 1}}};
  return {};
}

std::optional<double> Element::number() const {
  return cases && std::ranges::count(cases->values, cases->values[0]) == 4 ? std::optional(cases->values[0])
                                                                           : std::nullopt;
}

Element apply_elementwise(Rewriter& b, const Node& node, Operands operands, const Dim& queries, const Dim& keys) {
  const DType dtype = b.source().type(node.output()).dtype;
  if (const auto margin = margin_of(node, operands)) return Element::is_not_negative(*margin, queries, keys);
  Element result{.index = holds_indices(dtype) ? index_after(node, operands) : std::nullopt,
                 .cases = cases_after(b.source(), node, operands),
                 .line = line_after(node, operands, dtype),
                 .per_key = per_key_after(b, node, operands)};
  if (result.per_key == kNone || result.cases || result.line) return result;
  result = Element::of_keys(b, result.per_key);
  if (result.cases) result.cases->implication = implication_of(node, operands);
  return result;
}

}  // namespace burnish::raising
