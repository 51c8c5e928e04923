// Nodes that can do the work of an operand's maker themselves.
#include <algorithm>

#include "base/arithmetic.h"
#include "passes/simplify/rules.h"

namespace burnish::simplifying {
namespace {

ValueId pad_into_conv(Simplifier& s, const Node& node) {
  const Node* pad = s.maker(node.input(0), "Pad");
  if (pad == nullptr || pad->attributes.string("mode") != "constant" || pad->input(3) != ValueId::kNone) {
    return ValueId::kNone;
  }
  if (pad->input(2) != ValueId::kNone && s.uniform_value(pad->input(2)) != 0) return ValueId::kNone;
  const std::string& automatic = node.attributes.string("auto_pad");
  const auto added = s.numbers(pad->input(1));
  if (!added || (automatic != "NOTSET" && automatic != "VALID")) return ValueId::kNone;
  const int64_t rank = s.graph().type(node.input(1)).rank();
  const int64_t spatial = rank - 2;
  Integers pads = node.attributes.integers("pads");
  if (spatial < 1 || std::ssize(*added) != 2 * rank || std::ranges::min(*added) < 0) return ValueId::kNone;
  if (pads.empty() || automatic == "VALID") pads.assign(2 * spatial, 0);
  if (std::ssize(pads) != 2 * spatial) return ValueId::kNone;
  for (int64_t side = 0; side < 2; ++side) {
    const auto amounts = std::span(*added).subspan(side * rank, rank);
    if (amounts[0] != 0 || amounts[1] != 0) return ValueId::kNone;
    for (int64_t axis = 0; axis < spatial; ++axis) {
      pads[side * spatial + axis] = checked_add(pads[side * spatial + axis], amounts[2 + axis]);
    }
  }
  Values inputs = node.inputs;
  inputs[0] = pad->input(0);
  Attributes attributes = node.attributes;
  attributes.set("pads", pads);
  attributes.set("auto_pad", std::string("NOTSET"));
  return s.make("Conv", inputs, attributes);
}

ValueId transposes_into_gemm(Simplifier& s, const Node& node) {
  Values inputs = node.inputs;
  Attributes attributes = node.attributes;
  for (size_t operand = 0; operand < 2; ++operand) {
    const Node* transpose = s.maker(inputs[operand], "Transpose");
    if (transpose == nullptr) continue;
    const Integers& order = transpose->attributes.integers("perm");
    if (order.empty() ? operand == 0 : order != Integers{1, 0}) continue;  // The left one may have any rank.
    const std::string_view flag = operand == 0 ? "transA" : "transB";
    inputs[operand] = transpose->input(0);
    attributes.set(flag, int64_t{attributes.integer(flag) == 0 ? 1 : 0});
  }
  return inputs == node.inputs ? ValueId::kNone : s.make("Gemm", inputs, attributes);
}

ValueId swap_for_not(Simplifier& s, const Node& node) {
  const Node* negation = s.maker(node.input(0), "Not");
  return negation != nullptr ? s.make("Where", {negation->input(0), node.input(2), node.input(1)}) : ValueId::kNone;
}

}  // namespace

std::vector<Rule> operand_rules() {
  return {{"Conv", pad_into_conv}, {"Gemm", transposes_into_gemm}, {"Where", swap_for_not}};
}

}  // namespace burnish::simplifying
