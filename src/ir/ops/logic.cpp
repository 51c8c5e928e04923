// Comparisons, and operators on booleans and on bits.
#include <cmath>

#include "ir/ops/families.h"
#include "ir/ops/map.h"

namespace burnish::ops {
namespace {

// A truth is 1, 0 or unknown.
Dim is_less(const Dim& a, const Dim& b) {
  if (a.value() && b.value()) return *a.value() < *b.value() ? 1 : 0;
  if ((a - b).never_negative()) return 0;
  return (b - a - 1).never_negative() ? Dim(1) : Dim::unknown();
}
Dim is_greater(const Dim& a, const Dim& b) { return is_less(b, a); }
Dim is_at_most(const Dim& a, const Dim& b) { return 1 - is_less(b, a); }
Dim is_at_least(const Dim& a, const Dim& b) { return 1 - is_less(a, b); }
Dim both(const Dim& a, const Dim& b) { return a == 0 || b == 0 ? 0 : a * b; }
Dim either(const Dim& a, const Dim& b) { return 1 - both(1 - a, 1 - b); }
Dim is_equal(const Dim& a, const Dim& b) { return both(is_at_most(a, b), is_at_least(a, b)); }
Dim differs(const Dim& a, const Dim& b) { return 1 - is_equal(a, b); }

Types boolean(const TypeQuery& query) { return {{DType::kBool, same_type(query)[0].shape}}; }

template <auto kDecide>
Types comparing(const TypeQuery& query) {
  return with_contents(query, boolean(query)[0], [](std::span<const Dim> x) { return kDecide(x[0], x[1]); });
}

template <auto kDecide>
Types connecting(const TypeQuery& query) {
  if (query.inputs[0].dtype != DType::kBool) fail("expected booleans, got {}", query.inputs[0]);
  return comparing<kDecide>(query);
}

Types infer_not(const TypeQuery& query) {
  return with_contents(query, boolean(query)[0], [](std::span<const Dim> x) { return is_equal(x[0], 0); });
}

Types infer_classification(const TypeQuery& query) {
  expect_floating(query.inputs[0]);
  return boolean(query);
}

void run_is_nan(const Invocation& call) {
  map<double>(call, [](double x) { return std::isnan(x); });
}

void run_is_inf(const Invocation& call) {
  const bool negative = call.attributes.integer("detect_negative") != 0;
  const bool positive = call.attributes.integer("detect_positive") != 0;
  map<double>(call, [&](double x) { return std::isinf(x) && (x < 0 ? negative : positive); });
}

Operator predicate(Operator definition) {
  definition.element_type = [](const TypeQuery&, size_t) { return DType::kBool; };
  return definition;
}

Types infer_where(const TypeQuery& query) {
  if (query.inputs[0].dtype != DType::kBool) fail("expected a boolean condition, got {}", query.inputs[0]);
  expect_same_dtype(query.inputs[1], query.inputs[2]);
  return with_contents(query, {query.inputs[1].dtype, broadcast_all(query.inputs)}, [](std::span<const Dim> x) {
    if (x[0] == 0) return x[2];
    return x[0] == 1 || x[1] == x[2] ? x[1] : Dim::unknown();
  });
}

Operator where() {
  Operator definition =
      numeric("Where", 3, infer_where, [](auto condition, auto a, auto b) { return condition != 0 ? a : b; });
  definition.element_type = [](const TypeQuery& query, size_t) { return query.inputs[1].dtype; };
  return definition;
}

Types same_integers(const TypeQuery& query) {
  const DType dtype = query.inputs[0].dtype;
  if (is_floating(dtype) || dtype == DType::kBool) fail("expected integers, got {}", query.inputs[0]);
  return same_type(query);
}

template <class Function>
Operator on_bits(std::string_view name, int inputs, Types (*infer)(const TypeQuery&), Function /*function*/) {
  return elementwise_operator(name, inputs, infer, [](const Invocation& call) { map<int64_t>(call, Function()); });
}

Types infer_shift(const TypeQuery& query) {
  const std::string& direction = query.attributes.string("direction");
  if (direction != "LEFT" && direction != "RIGHT") fail("expected direction 'LEFT' or 'RIGHT', got '{}'", direction);
  return same_integers(query);
}

void run_shift(const Invocation& call) {
  const bool left = call.attributes.string("direction") == "LEFT";
  const DType dtype = call.inputs[0].dtype;
  const int64_t width = bit_width(dtype);
  map<int64_t>(call, [&](int64_t x, int64_t places) -> int64_t {
    const bool fills = !left && x < 0 && dtype != DType::kUint64;
    if (places < 0 || places >= width) return fills ? -1 : 0;
    if (left) return x << places;
    return fills ? x >> places : static_cast<int64_t>(static_cast<uint64_t>(x) >> places);
  });
}

}  // namespace

std::vector<Operator> logic() {
  constexpr auto kAnd = [](int64_t a, int64_t b) { return a & b; };
  constexpr auto kOr = [](int64_t a, int64_t b) { return a | b; };
  constexpr auto kXor = [](int64_t a, int64_t b) { return a ^ b; };
  return {
      predicate(numeric("Equal", 2, comparing<is_equal>, [](auto a, auto b) { return a == b; })),
      predicate(numeric("Greater", 2, comparing<is_greater>, [](auto a, auto b) { return a > b; })),
      predicate(numeric("GreaterOrEqual", 2, comparing<is_at_least>, [](auto a, auto b) { return a >= b; })),
      predicate(numeric("Less", 2, comparing<is_less>, [](auto a, auto b) { return a < b; })),
      predicate(numeric("LessOrEqual", 2, comparing<is_at_most>, [](auto a, auto b) { return a <= b; })),
      predicate(numeric("Not", 1, infer_not, [](auto x) { return x == 0; })),
      predicate(elementwise_operator("IsNaN", 1, infer_classification, run_is_nan)),
      predicate(elementwise_operator("IsInf", 1, infer_classification, run_is_inf,
                                     {{"detect_negative", 1}, {"detect_positive", 1}})),
      where(),
      on_bits("And", 2, connecting<both>, kAnd),
      on_bits("Or", 2, connecting<either>, kOr),
      on_bits("Xor", 2, connecting<differs>, kXor),
      on_bits("BitwiseAnd", 2, same_integers, kAnd),
      on_bits("BitwiseOr", 2, same_integers, kOr),
      on_bits("BitwiseXor", 2, same_integers, kXor),
      on_bits("BitwiseNot", 1, same_integers, [](int64_t x) { return ~x; }),
      elementwise_operator("BitShift", 2, infer_shift, run_shift, {{"direction", ""}}),
  };
}

}  // namespace burnish::ops
