#include <limits>
#include <numbers>

#include "base/error.h"
#include "compiler/engine_check.h"

namespace burnish {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();

class Elementwise : public ::testing::TestWithParam<Isa> {
 protected:
  RandomGraph b;

  ValueId vector(const std::string& name, DType dtype = DType::kFloat32) {
    return b.input(name, {dtype, Shape{kLength}});
  }
  ValueId number(double value) { return b.scalar(value, DType::kFloat32); }
  void output(ValueId value) { b.output(text("y{}", b.graph().output_names.size()), value); }

  /// Every step is a program, and every element is within `ulps` units in its own last place, or within `floor`.
  void expect_close(const std::vector<Tensor>& inputs, double ulps, double floor = 0) {
    const Graph graph = b.finish();
    Engine engine(graph, GetParam());
    EXPECT_EQ(engine.count_steps(inputs, "Elementwise"), std::ssize(engine.choose(inputs).plan.steps));
    const std::vector<Tensor> got = engine.run(inputs);
    const std::vector<Tensor> wanted = evaluate(graph, inputs);
    for (size_t output = 0; output < got.size(); ++output) {
      ASSERT_EQ(got[output].dtype, wanted[output].dtype);
      ASSERT_EQ(got[output].shape, wanted[output].shape);
      for (int64_t i = 0; i < got[output].count(); ++i) {
        const double value = got[output].real_at(i);
        const double exact = wanted[output].real_at(i);
        const double allowed = std::isfinite(exact) ? ulps * (0x1p-23 * std::abs(exact) + 0x1p-149) + floor : 0;
        const bool close =
            value == exact || (std::isnan(value) && std::isnan(exact)) || std::abs(value - exact) <= allowed;
        if (close && (is_floating(got[output].dtype) || got[output].integer_at(i) == wanted[output].integer_at(i)))
          continue;
        ADD_FAILURE() << "output " << output << " of " << inputs[0].real_at(i) << " is " << value << ", not " << exact;
        break;
      }
    }
  }
};

INSTANTIATE_TEST_SUITE_P(EveryIsa, Elementwise, ::testing::ValuesIn(supported_isas()),
                         [](const auto& info) { return to_string(info.param); });

Tensor floats_of_every_size(bool finite = false) {
  std::vector<float> values = {0, -0.0F, 88.7F, 88.8F, -87.5F, -103, -105, 999999, 1000001, 8388607.5F};
  if (!finite) values.insert(values.end(), {kInfinity, -kInfinity, kNaN});
  double size = 1e-45;
  while (size < 3.4e38) {
    values.insert(values.end(), {static_cast<float>(size), static_cast<float>(-size)});
    size *= 1.37;
  }
  for (int step = -2400; step <= 2400; ++step) values.push_back(static_cast<float>(step) / 200);
  for (int step = 1; step < 200; ++step) values.push_back(static_cast<float>(step * std::numbers::pi / 2));
  return Tensor::of({std::ssize(values)}, values);
}

template <class T>
std::vector<Tensor> all_pairs_of(const std::vector<T>& values) {
  std::vector<T> first;
  std::vector<T> second;
  for (const T value : values) {
    first.insert(first.end(), values.size(), value);
    second.insert(second.end(), values.begin(), values.end());
  }
  return {Tensor::of({std::ssize(first)}, first), Tensor::of({std::ssize(second)}, second)};
}

TEST_P(Elementwise, FunctionsAreAccurateForEveryFloat) {
  const ValueId x = vector("x");
  for (const char* name :
       {"Sqrt",  "Reciprocal", "Exp",   "Log",  "Erf",  "Tanh",      "Sin", "Cos",  "Softplus", "Abs",  "Neg",
        "Floor", "Ceil",       "Round", "Sign", "Relu", "LeakyRelu", "Elu", "Selu", "Softsign", "IsNaN"}) {
    output(b.op(name, {x}));
  }
  for (const double exponent : {1.0, 2.0, 3.0, 4.0, -1.0, -2.0, 0.5, -0.5, 0.0, 2.5, -3.0}) {
    output(b.op("Pow", {x, number(exponent)}));
  }
  expect_close({floats_of_every_size()}, 5);
}

TEST_P(Elementwise, SaturatingActivationsAreWithinTheToleranceOfOnnx) {
  const ValueId x = vector("x");
  for (const char* name : {"Sigmoid", "Silu", "Mish", "HardSigmoid", "HardSwish", "Swish"}) output(b.op(name, {x}));
  expect_close({floats_of_every_size(true)}, 8, 1e-7);
}

TEST_P(Elementwise, BinaryOperatorsKeepSpecialValues) {
  const ValueId x = vector("x");
  const ValueId y = vector("y");
  for (const char* name : {"Add", "Sub", "Mul", "Div", "Pow", "Min", "Max", "PRelu", "Equal", "Less", "Greater",
                           "LessOrEqual", "GreaterOrEqual"}) {
    output(b.op(name, {x, y}));
  }
  output(b.op("Mean", {x, y, y}));
  output(b.op("Clip", {x, number(-1), number(2.5)}));
  output(b.op("Clip", {x, ValueId::kNone, number(1)}));
  output(b.op("Where", {b.op("Xor", {b.op("IsNaN", {x}), b.op("Less", {x, y})}), x, y}));
  for (const DType dtype : {DType::kBool, DType::kInt32, DType::kInt64}) output(b.cast(x, dtype));
  expect_close(all_pairs_of<float>({0, 1, -1, 2, -3, 0.3F, -7.5F, 3e9F, -1e30F, kInfinity, -kInfinity, kNaN}), 1);
}

TEST_P(Elementwise, IntegersAreExactAndWrap) {
  const ValueId wide_x = vector("x", DType::kInt64);
  const ValueId wide_y = vector("y", DType::kInt64);
  for (const DType dtype : {DType::kInt64, DType::kInt32}) {
    const ValueId x = b.cast(wide_x, dtype);
    const ValueId y = b.cast(wide_y, dtype);
    for (const char* name : {"Add", "Sub", "Mul", "Min", "Max", "Equal", "Less", "GreaterOrEqual"})
      output(b.op(name, {x, y}));
    for (const char* name : {"Div", "Mod"}) output(b.op(name, {x, b.scalar(7, dtype)}));
    for (const char* name : {"Abs", "Neg"}) output(b.op(name, {x}));
    for (const char* name : {"And", "Or", "Equal"}) output(b.op(name, {b.cast(x, DType::kBool), b.op("Less", {y, x})}));
    output(b.op("Where", {b.op("Not", {b.op("Greater", {x, y})}), x, y}));
    output(b.cast(b.op("Less", {x, y}), dtype));
    output(b.cast(x, DType::kFloat32));
  }
  using Limits = std::numeric_limits<int64_t>;
  expect_close(all_pairs_of<int64_t>({0, 1, -1, -15, 22, 1LL << 31, (1LL << 53) + 1, Limits::max(), Limits::min()}), 0);
}

TEST_P(Elementwise, BroadcastsAnyShapesOfUnknownRank) {
  b.set_origin(std::make_shared<Origin>());
  const ValueId x = b.input("x", {DType::kFloat32});
  const ValueId y = b.input("y", {DType::kFloat32});
  const ValueId ids = b.input("ids", {DType::kInt64});
  const ValueId mask = b.input("mask", {DType::kBool});
  const ValueId sum = b.op("Add", {x, b.cast(ids, DType::kFloat32)});
  output(b.op("Where", {mask, b.op("Mul", {sum, sum}), b.op("Sub", {y, sum})}));
  Engine engine(b.finish(), GetParam());
  constexpr std::array kSizes = {1, 2, 3, 5, 17, 64, 130, 513, 1100, 0};
  for (int trial = 0; trial < 150; ++trial) {
    Extents whole;
    for (int64_t axes = b.between(0, 5); axes > 0; --axes) {
      const int64_t size = kSizes[b.between(0, trial % 10 == 0 ? 9 : 8)];
      whole.push_back(whole.count() * size < 40000 ? size : 1);
    }
    const auto part = [&] {
      Extents shape;
      const int first = b.between(0, 3) == 0 ? b.between(0, whole.rank()) : 0;
      for (int axis = first; axis < whole.rank(); ++axis) shape.push_back(b.between(0, 2) == 0 ? 1 : whole[axis]);
      return shape;
    };
    const std::vector inputs = {b.floats(part()), b.floats(part()), b.ids(part(), 5),
                                Tensor::cast_of(b.ids(part(), 2), DType::kBool)};
    engine.expect_right(inputs);
    ASSERT_EQ(engine.choose(inputs).plan.steps.size(), 1);
  }
  EXPECT_THROW(engine.run({b.floats({3}), b.floats({4}), b.ids({}, 2), Tensor::cast_of(b.ids({}, 2), DType::kBool)}),
               Error);
}

TEST_P(Elementwise, AGroupEndsAtSharedAndRepeatedValues) {
  const ValueId x = b.input("x", {DType::kFloat32, Shape{kBatch, 37}});
  const ValueId gate = b.op("Sigmoid", {b.op("Erf", {b.input("row", {DType::kFloat32, Shape{kBatch, 1}})})});
  const ValueId shared = b.op("Tanh", {b.op("Mul", {x, gate})});
  output(shared);
  const ValueId inner = b.op("Add", {shared, b.weight({37})});
  output(b.op("Mul", {inner, b.op("Gelu", {inner})}));
  const Graph graph = b.finish();
  const std::vector inputs = {b.floats({1001, 37}), b.floats({1001, 1})};
  for (const bool fuse : {true, false}) {
    Engine engine(graph, GetParam(), fuse);
    engine.expect_right(inputs);
    EXPECT_EQ(engine.count_steps(inputs, "Elementwise"), fuse ? 3 : 7);
  }
}

TEST_P(Elementwise, ALongChainIsCutIntoPrograms) {
  ValueId x = vector("x");
  for (int link = 0; link < 400; ++link) x = b.op(link % 2 == 0 ? "Add" : "Max", {x, number((link % 7 - 3) / 4.0)});
  output(x);
  Engine engine(b.finish(), GetParam());
  engine.expect_right({b.floats({700})});
  EXPECT_LE(engine.count_steps({b.floats({700})}, "Elementwise"), 10);
}

TEST_P(Elementwise, FusesInsideSubgraphs) {
  const ValueId x = vector("x");
  const ValueId outer = b.op("Tanh", {x});
  const auto branch = [&](const std::string& name, const char* op) {
    return b.block(name, {}, [&](const Values&) { return Values{b.op("Relu", {b.op(op, {outer, x})})}; });
  };
  const ValueId condition = b.input("condition", {DType::kBool, Shape{}});
  output(
      b.node(*find_operator("If"), {condition}, {}, {branch("then_branch", "Mul"), branch("else_branch", "Sub")})[0]);
  Engine engine(b.finish(), GetParam());
  for (const uint8_t truth : {0, 1}) {
    const std::vector inputs = {b.floats({45}), Tensor::cast_of(Tensor::of<uint8_t>({}, {truth}), DType::kBool)};
    engine.expect_right(inputs);
    EXPECT_EQ(engine.choose(inputs).plan.steps.back().blocks[truth].plan->steps.size(), 1);
  }
}

}  // namespace
}  // namespace burnish
