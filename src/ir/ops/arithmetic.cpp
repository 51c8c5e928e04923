#include <cmath>

#include "ir/ops/families.h"
#include "ir/ops/map.h"

namespace burnish::ops {
namespace {

template <class Wide>
Wide quotient(Wide a, Wide b) {
  if constexpr (std::is_integral_v<Wide>) {
    if (b == 0) fail("integer division by zero");
    if (std::cmp_equal(b, -1)) return negated(a);
  }
  return a / b;
}

// It has the sign of `a` when the quotient is truncated, and of `b` when that is rounded down.
template <class Wide>
Wide modulo(Wide a, Wide b, bool truncate) {
  Wide rest = 0;
  if constexpr (std::is_integral_v<Wide>) {
    rest = plus(a, negated(times(quotient(a, b), b)));
  } else {
    rest = std::fmod(a, b);
    if (rest == 0 && !truncate) return std::copysign(0.0, b);
  }
  return !truncate && rest != 0 && (rest > 0) != (b > 0) ? rest + b : rest;
}

// Rounded towards zero.
Dim quotient_of_sizes(const Dim& a, const Dim& b) {
  if (a.value() && b.value()) return quotient(*a.value(), *b.value());
  if (const Dim exact = a.divided_by(b); exact.known()) return exact;
  if (!b.never_negative() || b == 0) return Dim::unknown();
  if (b.value() && a.never_negative()) return a.floor_divided(*b.value());
  if (b.value() && (a * -1).never_negative()) return (a * -1).floor_divided(*b.value()) * -1;
  // Anything above -b gives zero at the least.
  return a.never_negative() || (a + b - 1).never_negative() ? Dim::derived("quotient", {a, b}) : Dim::unknown();
}

Dim modulo_of_sizes(const Dim& a, const Dim& b, bool truncate) {
  if (a.value() && b.value()) return modulo(*a.value(), *b.value(), truncate);
  if (a.divided_by(b).known()) return 0;
  if (!b.never_negative() || b == 0 || (truncate && !a.never_negative())) return Dim::unknown();
  if (b.value()) {
    if (const Dim rest = a - a.floor_divided(*b.value()) * b; rest.value()) return rest;
  }
  return Dim::derived("modulo", {a, b});
}

Dim magnitude_of_size(const Dim& x) { return x.never_negative() ? x : maximum(x, x * -1); }

// The shape rule of an operator that combines its inputs from left to right.
template <auto kCombine>
Types combining(const TypeQuery& query) {
  if (query.inputs[0].dtype == DType::kBool) return same_type(query);
  return with_contents(query, same_type(query)[0], [](std::span<const Dim> operands) {
    Dim result = operands[0];
    for (const Dim& operand : operands.subspan(1)) result = kCombine(result, operand);
    return result;
  });
}

Dim add_sizes(const Dim& a, const Dim& b) { return a + b; }
Dim subtract_sizes(const Dim& a, const Dim& b) { return a - b; }
Dim multiply_sizes(const Dim& a, const Dim& b) { return a * b; }

Types infer_neg(const TypeQuery& query) {
  if (query.inputs[0].dtype == DType::kBool) fail("expected numbers, got {}", query.inputs[0]);
  return with_contents(query, same_type(query)[0], [](std::span<const Dim> x) { return x[0] * -1; });
}

Types infer_abs(const TypeQuery& query) {
  return with_contents(query, same_type(query)[0], [](std::span<const Dim> x) { return magnitude_of_size(x[0]); });
}

Types infer_mod(const TypeQuery& query) {
  const bool truncate = query.attributes.integer("fmod") != 0;
  return with_contents(query, same_type(query)[0],
                       [&](std::span<const Dim> x) { return modulo_of_sizes(x[0], x[1], truncate); });
}

void run_mod(const Invocation& call) {
  const bool truncate = call.attributes.integer("fmod") != 0;
  map_numbers(call.inputs, call.outputs[0], [&](auto a, auto b) { return modulo(a, b, truncate); });
}

Types infer_pow(const TypeQuery& query) { return {{query.inputs[0].dtype, broadcast_all(query.inputs)}}; }

int64_t integer_power(int64_t base, int64_t exponent, bool unsigned_exponent) {
  if (exponent < 0 && !unsigned_exponent && base != 1 && base != -1) {
    if (base == 0) fail("zero cannot be raised to a negative power");
    return 0;
  }
  int64_t result = 1;
  for (auto bits = static_cast<uint64_t>(exponent); bits != 0; bits >>= 1, base = times(base, base)) {
    if ((bits & 1) != 0) result = times(result, base);
  }
  return result;
}

void run_pow(const Invocation& call) {
  if (is_floating(call.inputs[0].dtype) || is_floating(call.inputs[1].dtype)) {
    map<double>(call,
                [](double base, double exponent) { return exponent == 2 ? base * base : std::pow(base, exponent); });
  } else {
    const bool is_unsigned = call.inputs[1].dtype == DType::kUint64;
    map<int64_t>(call, [&](int64_t base, int64_t exponent) { return integer_power(base, exponent, is_unsigned); });
  }
}

template <class Function>
void fold(const Invocation& call) {
  const TensorView& output = call.outputs[0];
  if (call.inputs.size() == 1)
    return convert(output.dtype, call.inputs[0].data, 1, output.dtype, output.data, output.count());
  for (size_t i = 1; i < call.inputs.size(); ++i) {
    map_numbers(std::array{i == 1 ? call.inputs[0] : output, call.inputs[i]}, output, Function());
  }
}

constexpr auto kPlus = [](auto a, auto b) { return plus(a, b); };

Types infer_mean(const TypeQuery& query) {
  expect_floating(query.inputs[0]);
  return same_type(query);
}

void run_mean(const Invocation& call) {
  const Tensor sum = Tensor::allocate(DType::kFloat64, call.outputs[0].shape);
  std::ranges::fill(sum.elements<double>(), 0);
  for (const TensorView& input : call.inputs) map<double>(std::array<TensorView, 2>{sum, input}, sum, kPlus);
  const auto count = static_cast<double>(call.inputs.size());
  map<double>(std::array<TensorView, 1>{sum}, call.outputs[0], [&](double total) { return total / count; });
}

Operator variadic(std::string_view name, Types (*infer)(const TypeQuery&), void (*reference)(const Invocation&)) {
  return {name, 1, Operator::kVariadic, Operator::Kind::kElementwise, {}, infer, reference};
}

Types infer_clip(const TypeQuery& query) {
  const TensorType& x = query.inputs[0];
  for (const TensorType& bound : query.inputs.subspan(1)) {
    if (bound.present()) expect_same_dtype(x, bound);
    if (bound.shape) expect_same_size(element_count(bound.dims()), 1, "the number of elements in a bound");
  }
  return with_contents(query, {x.dtype, x.shape}, [&](std::span<const Dim> operands) {
    const Dim raised = query.inputs[1].present() ? maximum(operands[0], operands[1]) : operands[0];
    return query.inputs[2].present() ? minimum(raised, operands[2]) : raised;
  });
}

void run_clip(const Invocation& call) {
  with_wide_type(call.inputs[0].dtype, [&]<class Wide>(Wide) {
    std::pair<Wide, Wide> bounds = limits_of<Wide>(call.inputs[0].dtype);
    if (call.inputs[1].present()) Line<Wide>{call.inputs[1], 0, 1}.load(0, 1, &bounds.first);
    if (call.inputs[2].present()) Line<Wide>{call.inputs[2], 0, 1}.load(0, 1, &bounds.second);
    map<Wide>(call.inputs.first(1), call.outputs[0],
              [&](Wide x) { return std::min(std::max(x, bounds.first), bounds.second); });
  });
}

template <class Wide>
Wide sign(Wide x) {
  if (x > Wide{0}) return 1;
  return x < Wide{0} ? negated(Wide{1}) : x;
}

}  // namespace

std::vector<Operator> arithmetic() {
  constexpr auto kLarger = [](auto a, auto b) { return larger(a, b); };
  constexpr auto kSmaller = [](auto a, auto b) { return smaller(a, b); };
  return {
      numeric("Add", 2, combining<add_sizes>, kPlus),
      numeric("Sub", 2, combining<subtract_sizes>, [](auto a, auto b) { return plus(a, negated(b)); }),
      numeric("Mul", 2, combining<multiply_sizes>, [](auto a, auto b) { return times(a, b); }),
      numeric("Div", 2, combining<quotient_of_sizes>, [](auto a, auto b) { return quotient(a, b); }),
      numeric("Neg", 1, infer_neg, [](auto x) { return negated(x); }),
      numeric("Abs", 1, infer_abs, [](auto x) { return magnitude(x); }),
      numeric("Sign", 1, same_type, [](auto x) { return sign(x); }),
      elementwise_operator("Mod", 2, infer_mod, run_mod, {{"fmod", 0}}),
      elementwise_operator("Pow", 2, infer_pow, run_pow),
      variadic("Max", combining<maximum>, fold<decltype(kLarger)>),
      variadic("Min", combining<minimum>, fold<decltype(kSmaller)>),
      variadic("Sum", combining<add_sizes>, fold<decltype(kPlus)>),
      variadic("Mean", infer_mean, run_mean),
      {"Clip", 1, 3, Operator::Kind::kElementwise, {}, infer_clip, run_clip},
  };
}

}  // namespace burnish::ops
