// Casts that change nothing.
#include "passes/simplify/rules.h"

namespace burnish::simplifying {
namespace {

/// What decides whether one type holds all values of another.
struct Capacity {
  int digits;  // Binary, without the sign.
  int exponent_bits;
  bool negatives;
};

std::optional<Capacity> capacity_of(DType dtype) {
  switch (dtype) {
    case DType::kBool: return Capacity{1, 0, false};
    case DType::kUint8:
    case DType::kUint16:
    case DType::kUint32:
    case DType::kUint64: return Capacity{bit_width(dtype), 0, false};
    case DType::kInt8:
    case DType::kInt16:
    case DType::kInt32:
    case DType::kInt64: return Capacity{bit_width(dtype) - 1, 0, true};
    case DType::kFloat16: return Capacity{11, 5, true};
    case DType::kBFloat16: return Capacity{8, 8, true};
    case DType::kFloat32: return Capacity{24, 8, true};
    case DType::kFloat64: return Capacity{53, 11, true};
    default: return std::nullopt;
  }
}

bool holds(DType wide, DType narrow) {
  const auto outer = capacity_of(wide);
  const auto inner = capacity_of(narrow);
  return outer && inner && outer->digits >= inner->digits && outer->exponent_bits >= inner->exponent_bits &&
         (outer->negatives || !inner->negatives);
}

DType dtype_at(const Simplifier& s, ValueId value) { return s.graph().type(value).dtype; }

ValueId same_type(Simplifier& s, const Node& node) {
  return dtype_at(s, node.input(0)) == dtype_at(s, node.output()) ? node.input(0) : ValueId::kNone;
}

ValueId skip_widening(Simplifier& s, const Node& node) {
  const Node* inner = s.maker(node.input(0), "Cast");
  if (inner == nullptr) return ValueId::kNone;
  const DType from = dtype_at(s, inner->input(0));
  const DType between = dtype_at(s, node.input(0));
  const DType to = dtype_at(s, node.output());
  if (!holds(between, from) || !capacity_of(to)) return ValueId::kNone;
  // A value that is out of range wraps from an integer, and not from a float.
  if (is_floating(from) != is_floating(between) && !holds(to, from)) return ValueId::kNone;
  return s.make("Cast", {inner->input(0)}, node.attributes);
}

ValueId cast_like_as_cast(Simplifier& s, const Node& node) {
  Attributes attributes = node.attributes;
  attributes.set("to", static_cast<int64_t>(dtype_at(s, node.input(1))));
  return s.make("Cast", {node.input(0)}, attributes);
}

}  // namespace

std::vector<Rule> cast_rules() {
  return {{"Cast", same_type}, {"Cast", skip_widening}, {"CastLike", cast_like_as_cast}};
}

}  // namespace burnish::simplifying
