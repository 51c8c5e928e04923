#include "passes/simplify/simplifier.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/interrupt.h"
#include "passes/simplify/folding.h"
#include "passes/simplify/rules.h"

namespace burnish::simplifying {
namespace {

// Rules make nodes, to which rules apply. What lies deeper than this waits for the next sweep.
constexpr int kMaxRuleDepth = 32;
// Enough for a bias.
constexpr int64_t kMaxInspectedBytes = 64 << 10;

constexpr std::array<SourceRule, 3> kSourceRules = {drop_dropout, fold_channel_affine, index_sequence};

std::span<const Rule> rules_for(std::string_view op) {
  static const auto kRules = [] {
    std::unordered_map<std::string_view, std::vector<Rule>> by_op;
    for (const auto family : {no_op_rules, cast_rules, view_rules, movement_rules, operand_rules}) {
      for (const Rule& rule : family()) by_op[rule.op].push_back(rule);
    }
    return by_op;
  }();
  const auto found = kRules.find(op);
  return found == kRules.end() ? std::span<const Rule>() : found->second;
}

bool commutes(const Node& node) {
  static constexpr std::array<std::string_view, 6> kOps = {"Add", "Mul", "And", "Or", "Xor", "Equal"};
  return node.inputs.size() == 2 && std::ranges::count(kOps, node.op) > 0;
}

std::optional<double> uniform_element(const Constant& constant) {
  const auto* stored = std::get_if<recipe::Stored>(&constant.recipe());
  if (stored == nullptr || !is_real(constant.dtype()) || is_packed(constant.dtype())) return std::nullopt;
  if (constant.size_bytes() == 0 || constant.size_bytes() > kMaxInspectedBytes) return std::nullopt;
  const std::span<const std::byte> bytes(stored->tensor.bytes(), constant.size_bytes());
  const size_t width = byte_size(constant.dtype(), 1);
  if (!std::ranges::equal(bytes.subspan(width), bytes.first(bytes.size() - width))) return std::nullopt;
  return stored->tensor.real_at(0);
}

// A weight that is only cast or rearranged keeps its name, by which users pick its module.
std::string name_of_weight_behind(const Graph& graph, const Usage& usage, ValueId value) {
  for (int depth = 0; depth < kMaxRuleDepth; ++depth) {
    const Node* node = usage.producer(value);
    if (node == nullptr) return graph[value].name;
    if (!node->is("Transpose") && !node->is("Cast") && !node->is("Identity")) break;
    value = node->input(0);
    if (usage.use_count(value) > 1) break;
  }
  return "";
}

}  // namespace

Graph Simplifier::run(std::vector<ConstantPtr> originals) {
  // Duplicates are merged first, or a tied weight that a file stores twice would be folded into two different ones.
  counts_hold_ = std::ranges::count(originals, nullptr) == std::ssize(originals);
  constants_ = counts_hold_ ? plan_folding(source(), usage()) : std::move(originals);
  for (const ValueId input : source().body.inputs) sizes_.offer_axes(mapped(input), graph().type(mapped(input)));
  for (size_t index = 0; index < constants_.size(); ++index) {
    if (!constants_[index]) continue;
    const auto value = static_cast<ValueId>(index);
    replace(value, constant(constants_[index], counts_hold_ ? name_of_weight_behind(source(), usage(), value) : ""));
    changed_ = true;
  }
  visit(source().body);
  for (size_t position = 0; position < source().output_names.size(); ++position) {
    output(source().output_names[position], mapped(source().body.outputs[position]));
  }
  return finish();
}

void Simplifier::visit(const Block& block) {
  for (const Node& node : block.nodes) {
    check_interrupt();
    set_scope(node.scope);
    visit(node);
  }
}

void Simplifier::visit(const Node& node) {
  const bool has_first_output = !node.outputs.empty() && node.output() != ValueId::kNone;
  if (!has_first_output) return copy_as_it_is(node);
  if (absorbed_[index_of(node.output())] || is_folded(node)) return;
  const auto applies = [&](SourceRule rule) { return rule(*this, node); };
  if (inline_branch(node) || (counts_hold_ && std::ranges::any_of(kSourceRules, applies))) {
    changed_ = true;
  } else if (node.definition == nullptr || node.definition->kind == Operator::Kind::kRandom || !node.blocks.empty()) {
    copy_as_it_is(node);
  } else {
    Node copy{
        .definition = node.definition, .op = node.op, .inputs = mapped(node.inputs), .attributes = node.attributes};
    replace(node, add(std::move(copy), node.outputs.size(), changed_));
  }
}

bool Simplifier::is_folded(const Node& node) const {
  return std::ranges::all_of(node.outputs,
                             [&](ValueId output) { return output == ValueId::kNone || constants_[index_of(output)]; });
}

Values Simplifier::make_several(std::string_view op, Values inputs, const Attributes& attributes, size_t output_count) {
  const Operator* definition = find_operator(op);
  if (definition == nullptr) fail("there is no operator '{}'", op);
  Node node{.definition = definition, .op = std::string(op), .inputs = std::move(inputs)};
  node.attributes = definition->attributes;
  for (const auto& [name, value] : attributes) node.attributes.set(name, value);
  bool rewritten = false;
  return add(std::move(node), output_count, rewritten);
}

Values Simplifier::add(Node node, size_t output_count, bool& rewritten) {
  order_operands(node);
  // The node is added even if a rule then does without it, so that rules see its types.
  node.outputs = Builder::node(*node.definition, node.inputs, node.attributes, {}, output_count);
  makers_.resize(graph().values.size());
  const Made* known = makers_[index_of(node.output())];
  if (known == nullptr) {
    Made& made = made_.emplace_back(Made{std::move(node), {}});
    known = &made;
    made.simplified = made.node.outputs;
    for (const ValueId output : made.node.outputs) {
      if (output != ValueId::kNone) makers_[index_of(output)] = &made;
    }
    if (depth_ == kMaxRuleDepth) return made.simplified;
    ++depth_;
    Values results = made.node.outputs;
    for (ValueId& result : results) result = simplest_sizes(*this, result);
    if (results.size() == 1 && results[0] == made.node.output()) results[0] = apply_rules(made.node);
    made.simplified = std::move(results);
    --depth_;
  }
  rewritten = rewritten || known->simplified != known->node.outputs;
  return known->simplified;
}

// In the order that these operands first came in, so that the Builder sees a repeat.
void Simplifier::order_operands(Node& node) {
  if (!commutes(node)) return;
  const bool descending = node.inputs[0] > node.inputs[1];
  const auto [low, high] = std::minmax(node.inputs[0], node.inputs[1]);
  if (operand_orders_.try_emplace({node.definition, low, high}, descending).first->second != descending) {
    std::swap(node.inputs[0], node.inputs[1]);
  }
}

ValueId Simplifier::apply_rules(const Node& node) {
  const auto attempt = [&](ValueId (*rule)(Simplifier&, const Node&)) {
    const int depth = depth_;
    try {
      return rule(*this, node);
    } catch (const Error&) {
      depth_ = depth;
      return ValueId::kNone;
    }
  };
  ValueId result = attempt(fold_small);
  for (const auto& rule : rules_for(node.op)) {
    if (result == ValueId::kNone || result == node.output()) result = attempt(rule.apply);
  }
  return result == ValueId::kNone ? node.output() : result;
}

const Node* Simplifier::maker(ValueId value) const {
  const bool made = value != ValueId::kNone && index_of(value) < makers_.size() && makers_[index_of(value)] != nullptr;
  return made ? &makers_[index_of(value)]->node : nullptr;
}

const Node* Simplifier::maker(ValueId value, std::string_view op) const {
  const Node* node = maker(value);
  return node != nullptr && node->op == op ? node : nullptr;
}

std::optional<Integers> Simplifier::numbers(ValueId value) const {
  const TensorType& type = graph().type(value);
  const auto is_number = [](const Dim& element) { return element.value().has_value(); };
  if (!type.contents || !std::ranges::all_of(*type.contents, is_number)) return std::nullopt;
  return type.numbers();
}

std::optional<double> Simplifier::uniform_value(ValueId value) const {
  if (const Node* expand = maker(value, "Expand")) value = expand->input(0);
  if (const Node* filled = maker(value, "ConstantOfShape")) {
    const ConstantPtr& fill = filled->attributes.tensor("value");
    return fill ? uniform_element(*fill) : 0.0;
  }
  const ConstantPtr constant = graph().constant(value);
  return constant ? uniform_element(*constant) : std::nullopt;
}

bool Simplifier::same_shape(ValueId a, ValueId b) const {
  const auto& shape = graph().type(a).shape;
  return shape && shape == graph().type(b).shape;
}

bool Simplifier::has_opset(int64_t version) const {
  if (!source().origin) return true;
  const auto found = source().origin->opsets.find("");
  return found == source().origin->opsets.end() || found->second >= version;
}

}  // namespace burnish::simplifying
