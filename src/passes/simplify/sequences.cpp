// Sequences that are only indexed, as PyTorch writes `split` and `unbind`.
#include "base/error.h"
#include "passes/simplify/rules.h"

namespace burnish::simplifying {
namespace {

constexpr int64_t kMaxParts = 256;

bool is_standard(const Node* node, std::string_view op) {
  return node != nullptr && node->op == op && (node->domain.empty() || node->domain == "ai.onnx");
}

int64_t setting(const Node& node, std::string_view name, int64_t otherwise) {
  return node.attributes.find(name) != nullptr ? node.attributes.integer(name) : otherwise;
}

/// Empty when they are not known, or too many.
Integers part_sizes(const Simplifier& s, ValueId data, int64_t axis, ValueId split) {
  const auto given = split == ValueId::kNone ? Integers{1} : s.numbers(split);
  if (!given) return {};
  if (split != ValueId::kNone && s.graph().type(split).rank() == 1) return *given;
  const int64_t length = s.graph().type(data).fixed(axis);
  const int64_t each = given->front();
  if (each < 1 || length / each > kMaxParts) return {};
  Integers sizes(length / each, each);
  if (length % each != 0) sizes.push_back(length % each);
  return sizes;
}

ValueId part_of_split(Simplifier& s, const Node& sequence, int64_t position) {
  const ValueId data = s.mapped(sequence.input(0));
  const int64_t axis = normalize_axis(setting(sequence, "axis", 0), s.graph().type(data).rank());
  const Integers sizes = part_sizes(s, data, axis, s.mapped(sequence.input(1)));
  position = normalize_axis(position, std::ssize(sizes));
  const ValueId part = s.make_several("Split", {data, s.integers(sizes)}, {{"axis", axis}}, sizes.size())[position];
  const bool drops_axis = sequence.input(1) == ValueId::kNone && setting(sequence, "keepdims", 1) == 0;
  return drops_axis ? s.make("Squeeze", {part, s.integers({axis})}) : part;
}

}  // namespace

bool index_sequence(Simplifier& s, const Node& node) {
  if (!is_standard(&node, "SequenceAt") || node.outputs.size() != 1) return false;
  const Node* sequence = s.usage().producer(node.input(0));
  const auto position = s.numbers(s.mapped(node.input(1)));
  const bool listed = is_standard(sequence, "SequenceConstruct");
  if (!position || position->size() != 1 || (!listed && !is_standard(sequence, "SplitToSequence"))) return false;
  try {
    const ValueId part =
        listed ? s.mapped(sequence->input(normalize_axis(position->front(), std::ssize(sequence->inputs))))
               : part_of_split(s, *sequence, position->front());
    if (part == ValueId::kNone) return false;
    s.replace(node.output(), part);
    return true;
  } catch (const Error&) {
    return false;  // Too little is known, or the position is out of range.
  }
}

}  // namespace burnish::simplifying
