#include <cmath>
#include <functional>

#include "ir/ops/families.h"
#include "ir/ops/support.h"

namespace burnish::ops {
namespace {

constexpr size_t kMaxOperands = 3;

template <class Wide>
using Runs = std::array<std::array<Wide, kRun>, kMaxOperands>;

// Broadcasts and widens the inputs a run at a time; `compute` leaves its result in the first run.
template <class Wide>
void map_runs(const Invocation& call, void (*compute)(Runs<Wide>&, int64_t count)) {
  const TensorView& output = call.outputs[0];
  const Extents shape = output.shape.rank() == 0 ? Extents{1} : output.shape;
  std::array<Extents, kMaxOperands> strides;
  for (size_t i = 0; i < call.inputs.size(); ++i) strides[i] = broadcast_strides(call.inputs[i].shape, shape);
  const int64_t width = shape.back();
  const int64_t rows = shape.count() / width;
  Runs<Wide> runs;
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t done = 0; done < width; done += kRun) {
      const int64_t count = std::min(kRun, width - done);
      for (size_t i = 0; i < call.inputs.size(); ++i) {
        const Line<Wide> line{call.inputs[i], offset_at(row, shape, shape.rank() - 1, strides[i]), strides[i].back()};
        line.load(done, count, runs[i].data());
      }
      compute(runs, count);
      convert(dtype_of<Wide>(), runs[0].data(), 1, output.dtype, Line<Wide>{output, row * width, 1}.address(done),
              count);
    }
  }
}

template <class Function, class Wide>
void apply(Runs<Wide>& runs, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    if constexpr (std::is_invocable_v<Function, Wide>) {
      runs[0][i] = static_cast<Wide>(Function()(runs[0][i]));
    } else if constexpr (std::is_invocable_v<Function, Wide, Wide>) {
      runs[0][i] = static_cast<Wide>(Function()(runs[0][i], runs[1][i]));
    } else {
      runs[0][i] = static_cast<Wide>(Function()(runs[0][i], runs[1][i], runs[2][i]));
    }
  }
}

template <class Function>
void reference(const Invocation& call) {
  if (is_floating(call.inputs.back().dtype)) {
    map_runs<double>(call, apply<Function, double>);
  } else {
    map_runs<int64_t>(call, apply<Function, int64_t>);
  }
}

std::optional<Shape> broadcast_all(std::span<const TensorType> inputs) {
  Shape shape;
  for (const TensorType& input : inputs) {
    if (!input.shape) return std::nullopt;
    shape = broadcast(shape, *input.shape);
  }
  return shape;
}

Types same_type(const TypeQuery& query) {
  expect_same_dtype(query.inputs.front(), query.inputs.back());
  return {{query.inputs[0].dtype, broadcast_all(query.inputs)}};
}

Types boolean(const TypeQuery& query) { return {{DType::kBool, same_type(query)[0].shape}}; }

Types where(const TypeQuery& query) {
  if (query.inputs[0].dtype != DType::kBool) fail("expected a boolean condition, got {}", query.inputs[0]);
  expect_same_dtype(query.inputs[1], query.inputs[2]);
  return {{query.inputs[1].dtype, broadcast_all(query.inputs)}};
}

Types cast(const TypeQuery& query) {
  const auto dtype = dtype_from_number(query.attributes.integer("to"));
  if (!dtype) fail("there is no element type {}", query.attributes.integer("to"));
  return {{*dtype, query.inputs[0].shape}};
}

void run_cast(const Invocation& call) {
  const TensorView& input = call.inputs[0];
  convert(input.dtype, input.data, 1, call.outputs[0].dtype, call.outputs[0].data, input.count());
}

// Integers wrap, as they do in ONNX Runtime, and never trap.
template <class Arithmetic>
struct Wrapping {
  double operator()(double a, double b) const { return Arithmetic()(a, b); }
  int64_t operator()(int64_t a, int64_t b) const {
    return static_cast<int64_t>(Arithmetic()(static_cast<uint64_t>(a), static_cast<uint64_t>(b)));
  }
};

struct Divide {
  double operator()(double a, double b) const { return a / b; }
  int64_t operator()(int64_t a, int64_t b) const {
    if (b == 0) fail("integer division by zero");
    return b == -1 ? Wrapping<std::minus<>>()(0, a) : a / b;
  }
};

template <class Function>
Operator define(std::string_view name, int inputs, Types (*infer)(const TypeQuery&), Function /*function*/) {
  return {name, inputs, inputs, Operator::Kind::kElementwise, {}, infer, reference<Function>};
}

}  // namespace

std::vector<Operator> elementwise() {
  return {
      define("Add", 2, same_type, Wrapping<std::plus<>>()),
      define("Sub", 2, same_type, Wrapping<std::minus<>>()),
      define("Mul", 2, same_type, Wrapping<std::multiplies<>>()),
      define("Div", 2, same_type, Divide()),
      define("Max", 2, same_type, [](auto a, auto b) { return std::isnan(b) ? b : std::max(a, b); }),
      define("Min", 2, same_type, [](auto a, auto b) { return std::isnan(b) ? b : std::min(a, b); }),
      define("Equal", 2, boolean, [](auto a, auto b) { return a == b; }),
      define("Greater", 2, boolean, [](auto a, auto b) { return a > b; }),
      define("Less", 2, boolean, [](auto a, auto b) { return a < b; }),
      define("Not", 1, boolean, [](auto x) { return x == 0; }),
      define("Where", 3, where, [](auto condition, auto a, auto b) { return condition != 0 ? a : b; }),
      define("Relu", 1, same_type, [](auto x) { return x < 0 ? 0 : x; }),
      define("Sqrt", 1, same_as_floating_input, [](auto x) { return std::sqrt(x); }),
      define("Erf", 1, same_as_floating_input, [](auto x) { return std::erf(x); }),
      define("Tanh", 1, same_as_floating_input, [](auto x) { return std::tanh(x); }),
      define("Sigmoid", 1, same_as_floating_input, [](auto x) { return 1 / (1 + std::exp(-x)); }),
      {"Cast", 1, 1, Operator::Kind::kElementwise, {{"to", 0}}, cast, run_cast},
  };
}

}  // namespace burnish::ops
