// What ONNX's conformance suite does not reach: shape rules, followed contents, and the ends of the integer types.
#include <limits>
#include <numeric>

#include "base/minifloat.h"
#include "ir/evaluator.h"
#include "support/errors.h"
#include "support/graphs.h"

namespace burnish {
namespace {

const Dim kN = Dim::symbol("n");
const Dim kM = Dim::symbol("m");
constexpr int64_t kLargest = std::numeric_limits<int64_t>::max();
constexpr int64_t kLeast = std::numeric_limits<int64_t>::min();

TensorType sizes(const Shape& contents, DType dtype = DType::kInt64) {
  return {dtype, Shape{std::ssize(contents)}, contents};
}

TensorType infer(std::string_view op, const Types& types, const Attributes& attributes = {}) {
  Builder b;
  Values inputs;
  for (const TensorType& type : types) inputs.push_back(b.input(std::to_string(inputs.size()), type));
  return b.type(b.op(op, inputs, attributes));
}

std::string contents(std::string_view op, const Types& types, const Attributes& attributes = {}) {
  return to_string(public_shape(infer(op, types, attributes).contents.value()));
}

std::string shape(std::string_view op, const Types& types, const Attributes& attributes = {}) {
  return to_string(public_shape(infer(op, types, attributes).dims()));
}

Tensor run(std::string_view op, const std::vector<Tensor>& tensors, const Attributes& attributes = {}) {
  Builder b;
  Values inputs;
  for (const Tensor& tensor : tensors) inputs.push_back(b.constant(Constant::of(tensor)));
  b.output("y", b.op(op, inputs, attributes));
  return evaluate(b.finish(), {})[0];
}

template <class T>
Tensor list(const std::vector<T>& values) {
  return Tensor::of<T>({std::ssize(values)}, values);
}

template <class T>
std::vector<T> elements(const Tensor& tensor) {
  return {tensor.elements<T>().begin(), tensor.elements<T>().end()};
}

TEST(ShapeArithmetic, FollowsWhatCanBeProved) {
  EXPECT_EQ(contents("Add", {sizes({kN, 2, kLargest}), sizes({1})}), "[n + 1, 3, ?]");
  EXPECT_EQ(contents("Div", {sizes({kN * kM * 4, -7, 1}), sizes({kM * 2, 2, 0})}), "[2*n, -3, ?]");
  EXPECT_EQ(infer("Div", {sizes({kN + 3}), sizes({2})}).contents->front(), (kN + 3).floor_divided(2));
  EXPECT_EQ(contents("Mod", {sizes({kN * 4 + 1, -7}), sizes({4})}), "[1, 1]");
  EXPECT_EQ(contents("Min", {sizes({kN, kN}), sizes({-1, kN + 1})}), "[-1, n]");
  EXPECT_EQ(contents("ReduceProd", {sizes({kN, kM, 3})}), "[3*m*n]");
  EXPECT_EQ(contents("Cast", {sizes({kN, kLargest})}, {{"to", 6}}), "[n, ?]");
  EXPECT_EQ(contents("Cast", {sizes({kN, kN + 1, 0})}, {{"to", 9}}), "[?, 1, 0]");
  EXPECT_FALSE(infer("Sign", {sizes({5})}).contents);
  EXPECT_FALSE(infer("CumSum", {sizes({1, 2}), sizes({0})}).contents);
}

TEST(ShapeArithmetic, SeesThroughPyTorchsExpand) {
  const TensorType target = sizes({kN, -1, 8, kN - kM});
  const TensorType keeps = infer("Equal", {target, sizes({-1})});
  EXPECT_EQ(contents("Where", {keeps, sizes({1}), target}), "[n, 1, 8, ?]");
}

// Whatever a rule claims of symbols must be what the reference computes for their sizes.
TEST(ShapeArithmetic, NeverClaimsWhatIsFalse) {
  const Shape operands = {kN, kN + 1, kN - 1, kN * 6 + 2, kN * -3, kN * kM, kM + 2, 0, 1, -1, 3, -4};
  int claims = 0;
  for (const char* op :
       {"Add", "Sub", "Mul", "Div", "Mod", "Max", "Min", "Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual"}) {
    for (size_t pair = 0; pair < operands.size() * operands.size(); ++pair) {
      const Dim& a = operands[pair / operands.size()];
      const Dim& b = operands[pair % operands.size()];
      const Dim claim = infer(op, {sizes({a}), sizes({b})}).contents->front();
      for (int64_t trial = 0; claim.known() && trial < 9; ++trial, ++claims) {
        const auto size_of = [&](const std::string& name) { return name == "n" ? trial % 3 : trial / 3 * 2; };
        if (b.evaluate(size_of) == 0 && (op == std::string("Div") || op == std::string("Mod"))) continue;
        const int64_t actual =
            run(op, {list<int64_t>({a.evaluate(size_of)}), list<int64_t>({b.evaluate(size_of)})}).integer_at(0);
        const bool holds =
            claim.anonymous() ? !claim.never_negative() || actual >= 0 : claim.evaluate(size_of) == actual;
        ASSERT_TRUE(holds) << text("{}({}, {}) is {} in trial {}, not {}", op, a, b, actual, trial, claim);
      }
    }
  }
  EXPECT_GT(claims, 5000);
}

TEST(MathRules, KeepWhatIsKnown) {
  const TensorType axes{DType::kInt64, Shape{1}};
  EXPECT_EQ(shape("ReduceMax", {floats({kN, 1, 4}), axes}), "[?, 1, ?]");
  EXPECT_FALSE(infer("ReduceMax", {floats({kN, 4}), axes}, {{"keepdims", 0}}).shape);
  EXPECT_EQ(shape("ReduceSum", {floats({kN, 4})}, {{"noop_with_empty_axes", 1}}), "[n, 4]");
  EXPECT_EQ(shape("MatMul", {floats({4}), floats({kN, 4, kM})}), "[n, m]");
  EXPECT_EQ(shape("Gemm", {floats({4, kN}), floats({3, 4})}, {{"transA", 1}, {"transB", 1}}), "[n, 3]");
  EXPECT_EQ(shape("Einsum", {floats({kN, 2, 4}), floats({1, 4, kM})}, {{"equation", "...jk, ...ki"}}), "[n, m, 2]");
}

TEST(MathRules, RefuseWhatCannotRun) {
  EXPECT_ERROR(infer("MatMul", {floats({2, 3}), floats({4})}), "the inner size");
  EXPECT_ERROR(infer("Gemm", {floats({2, 3}), floats({3, 4}), floats({3})}), "does not broadcast");
  EXPECT_ERROR(infer("ArgMax", {floats({0, 2})}), "no elements");
  EXPECT_ERROR(infer("Einsum", {floats({2, 3})}, {{"equation", "ii"}}), "diagonal");
  EXPECT_ERROR(infer("Einsum", {floats({2, 3})}, {{"equation", "ij->k"}}), "label 'k'");
  EXPECT_ERROR(infer("QuantizeLinear", {floats({2, 5}), floats({2, 2})}, {{"block_size", 2}}), "number of scales");
  EXPECT_ERROR(infer("LSTM", {floats({5, 1, 3}), floats({1, 8, 3}), floats({1, 6, 2})}), "[1, 8, 2]");
  EXPECT_ERROR(run("Mod", {list<int32_t>({1}), list<int32_t>({0})}), "division by zero");
  EXPECT_ERROR(run("Dropout", {list<float>({1}), list<float>({0.5}), boolean(true)}), "training mode");
}

TEST(IntegerMath, IsExactIn64Bits) {
  constexpr uint64_t kTop = std::numeric_limits<uint64_t>::max();
  const Tensor huge = list<uint64_t>({kTop, 2});
  EXPECT_EQ(elements<uint64_t>(run("Div", {huge, list<uint64_t>({2, kTop})})), (std::vector<uint64_t>{kTop / 2, 0}));
  EXPECT_EQ(elements<uint64_t>(run("ReduceMax", {huge})), std::vector{kTop});
  EXPECT_EQ(run("ArgMin", {huge}).integer_at(0), 1);
  EXPECT_EQ(run("Pow", {list<int64_t>({3}), list<int32_t>({39})}).integer_at(0), 4052555153018976267);
  EXPECT_EQ(run("Div", {list<int64_t>({kLeast}), list<int64_t>({-1})}).integer_at(0), kLeast);
  EXPECT_EQ(run("MatMul", {list<int64_t>({kLargest - 2, 1}), list<int64_t>({1, 1})}).integer_at(0), kLargest - 1);
  EXPECT_EQ(run("ReduceMax", {list<int8_t>({})}).integer_at(0), -128);
  // Just past a tie, which rounding to a double first would make exact.
  EXPECT_EQ(run("Cast", {list<int64_t>({(1LL << 60) + (1LL << 36) + 1})}, {{"to", 1}}).real_at(0), 0x1p60 + 0x1p37);
}

TEST(Minifloat, EncodesEveryNumberAsItsOwnCode) {
  using enum DType;
  for (const DType dtype : {kFloat8E4M3FN, kFloat8E4M3FNUZ, kFloat8E5M2, kFloat8E5M2FNUZ, kFloat8E8M0, kFloat6E2M3,
                            kFloat6E3M2, kFloat4E2M1}) {
    for (int code = 0; code < 1 << bit_width(dtype); ++code) {
      const double value = decode_minifloat(dtype, code);
      if (std::isnan(value)) continue;
      ASSERT_EQ(encode_minifloat(dtype, value, {.saturate = false}), code) << to_string(dtype);
    }
  }
}

TEST(Random, RepeatsOnlyWithASeed) {
  const Attributes unseeded{{"shape", Integers{8}}};
  const Attributes seeded{{"shape", Integers{8}}, {"seed", 0.0F}};
  for (const char* op : {"RandomNormal", "RandomUniform"}) {
    EXPECT_EQ(values_of(run(op, {}, seeded)), values_of(run(op, {}, seeded)));
    EXPECT_NE(values_of(run(op, {}, unseeded)), values_of(run(op, {}, unseeded)));
  }
}

TEST(Random, HasTheMomentsOfItsDistribution) {
  constexpr int64_t kDraws = 40000;
  const auto expect_moments = [](const Tensor& draws, double mean, double variance) {
    const std::vector<double> x = values_of(draws);
    const double actual = std::accumulate(x.begin(), x.end(), 0.0) / kDraws;
    EXPECT_NEAR(actual, mean, 5 * std::sqrt(variance / kDraws));
    // The variance's standard error is under 1% for each of these.
    EXPECT_NEAR(std::inner_product(x.begin(), x.end(), x.begin(), 0.0) / kDraws - actual * actual, variance,
                variance / 20);
  };
  const Tensor quarters = list(std::vector<float>(kDraws, 0.25));
  expect_moments(run("RandomNormalLike", {quarters}, {{"seed", 1.0F}, {"mean", 3.0F}, {"scale", 2.0F}}), 3, 4);
  expect_moments(run("RandomUniformLike", {quarters}, {{"seed", 2.0F}, {"low", -2.0F}, {"high", 4.0F}}), 1, 3);
  expect_moments(run("Bernoulli", {quarters}, {{"seed", 3.0F}}), 0.25, 0.1875);
  const Tensor scores = Tensor::of<float>({1, 3}, {0, -std::numeric_limits<float>::infinity(), std::log(3.0F)});
  expect_moments(run("Multinomial", {scores}, {{"seed", 4.0F}, {"sample_size", kDraws}}), 1.5, 0.75);
}

}  // namespace
}  // namespace burnish
