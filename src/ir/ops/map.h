#pragma once

// What element-wise operators share. Floats are computed as double, and integers in 64 bits, so that one narrowing at
// the end gives the correctly rounded or the wrapped result.
#include <type_traits>
#include <utility>

#include "ir/ops/support.h"

namespace burnish::ops {

constexpr size_t kMaxOperands = 3;

template <class Wide>
using Runs = std::array<std::array<Wide, kRun>, kMaxOperands>;

/// Broadcasts and widens the inputs a run at a time; `compute` leaves its result in the first run.
template <class Wide>
void map_runs(std::span<const TensorView> inputs, const TensorView& output,
              FunctionRef<void(Runs<Wide>&, int64_t count)> compute);

/// `function` takes an element of each input.
template <class Wide, class Function>
void map(std::span<const TensorView> inputs, const TensorView& output, const Function& function) {
  map_runs<Wide>(inputs, output, [&](Runs<Wide>& runs, int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
      if constexpr (std::is_invocable_v<Function, Wide>) {
        runs[0][i] = static_cast<Wide>(function(runs[0][i]));
      } else if constexpr (std::is_invocable_v<Function, Wide, Wide>) {
        runs[0][i] = static_cast<Wide>(function(runs[0][i], runs[1][i]));
      } else {
        runs[0][i] = static_cast<Wide>(function(runs[0][i], runs[1][i], runs[2][i]));
      }
    }
  });
}

template <class Wide, class Function>
void map(const Invocation& call, const Function& function) {
  map<Wide>(call.inputs, call.outputs[0], function);
}

/// Calls `visit` with a zero of the wide type that holds every element of `dtype`.
template <class Visit>
void with_wide_type(DType dtype, const Visit& visit) {
  if (is_floating(dtype)) return visit(double{});
  dtype == DType::kUint64 ? visit(uint64_t{}) : visit(int64_t{});
}

/// In the wide type of the last input.
template <class Function>
void map_numbers(std::span<const TensorView> inputs, const TensorView& output, const Function& function) {
  with_wide_type(inputs.back().dtype, [&]<class Wide>(Wide) { map<Wide>(inputs, output, function); });
}

// Integers wrap, as they do in ONNX Runtime, and never trap.
template <class Wide>
using Wrapping = std::conditional_t<std::is_integral_v<Wide>, uint64_t, Wide>;
template <class Wide>
Wide plus(Wide a, Wide b) {
  return static_cast<Wide>(static_cast<Wrapping<Wide>>(a) + static_cast<Wrapping<Wide>>(b));
}
template <class Wide>
Wide times(Wide a, Wide b) {
  return static_cast<Wide>(static_cast<Wrapping<Wide>>(a) * static_cast<Wrapping<Wide>>(b));
}
template <class Wide>
Wide negated(Wide x) {
  return static_cast<Wide>(-static_cast<Wrapping<Wide>>(x));
}
template <class Wide>
Wide magnitude(Wide x) {
  return x <= Wide{0} ? plus(negated(x), Wide{0}) : x;  // Adding zero clears the sign of a floating-point zero.
}
/// These give NaN if either is.
template <class Wide>
Wide larger(Wide a, Wide b) {
  return __builtin_isnan(static_cast<double>(b)) ? b : std::max(a, b);
}
template <class Wide>
Wide smaller(Wide a, Wide b) {
  return __builtin_isnan(static_cast<double>(b)) ? b : std::min(a, b);
}

/// The least and the greatest element of a type. For floats they are the infinities.
template <class Wide>
std::pair<Wide, Wide> limits_of(DType dtype);

/// Absent unless every input has a shape.
std::optional<Shape> broadcast_all(std::span<const TensorType> inputs);
/// Fails where numbers show that broadcasting `part` with `whole` would not give `whole`.
void expect_broadcasts_to(const Shape& part, const Shape& whole);

/// The shape rule for inputs of one element type, which the output has too.
Types same_type(const TypeQuery& query);

/// Gives `output` the contents that `element` works out from the same element of each input. Any may be unknown.
Types with_contents(const TypeQuery& query, TensorType output, FunctionRef<Dim(std::span<const Dim>)> element);

Operator elementwise_operator(std::string_view name, int inputs, Types (*infer)(const TypeQuery&),
                              void (*reference)(const Invocation&), Attributes attributes = {});

/// An operator for integers and floats.
template <class Function>
Operator numeric(std::string_view name, int inputs, Types (*infer)(const TypeQuery&), Function /*function*/) {
  return elementwise_operator(name, inputs, infer,
                              [](const Invocation& call) { map_numbers(call.inputs, call.outputs[0], Function()); });
}

/// A function of one float.
template <class Function>
Operator floating(std::string_view name, Function /*function*/) {
  return elementwise_operator(name, 1, same_as_floating_input,
                              [](const Invocation& call) { map<double>(call, Function()); });
}

}  // namespace burnish::ops
