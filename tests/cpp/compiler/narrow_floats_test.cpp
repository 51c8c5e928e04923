// Graphs in float16 and bfloat16: the pass that makes them, and the one with which the engine really rounds them.
#include <bit>

#include "base/error.h"
#include "compiler/compiled_model.h"
#include "compiler/engine_check.h"
#include "compiler/graph_generator.h"
#include "ir/rewriter.h"
#include "passes/precision/explicit_rounding.h"
#include "passes/precision/narrow.h"
#include "support/graphs.h"

namespace burnish {
namespace {

using enum DType;

constexpr int64_t kOpset = 22;

/// As if every value had been measured at 1.
Narrowed narrowed(const Graph& graph, DType dtype = kFloat16, bool keep_io_types = true) {
  const std::vector<float> ranges(graph.values.size(), 1);
  return narrow_floats(graph, plan_narrowing(graph, {dtype, kOpset, ranges}), keep_io_types);
}

DType result_type(const Graph& graph, std::string_view op) {
  return graph.type(std::ranges::find(graph.body.nodes, op, &Node::op)->output()).dtype;
}

// As a session does, so that simplifying and raising have their chance to remove a rounding.
std::vector<Tensor> on_engine(Graph graph, const std::vector<Tensor>& inputs) {
  if (!graph.origin) graph.origin = std::make_shared<const Origin>();
  ThreadPool pool(1);
  CompiledModel model(graph, best_isa(), true, pool);
  std::vector<size_t> outputs(graph.output_names.size());
  std::iota(outputs.begin(), outputs.end(), 0);
  std::vector<TensorView> views(inputs.begin(), inputs.end());
  const auto [plan, kept_rows] = model.choose(outputs, views);
  return Context().run(plan, views, kept_rows, pool, nullptr);
}

void expect_identical(const Tensor& actual, const Tensor& expected) {
  const std::vector<double> got = values_of(actual);
  const std::vector<double> wanted = values_of(expected);
  ASSERT_EQ(got.size(), wanted.size());
  for (size_t i = 0; i < got.size(); ++i) {
    ASSERT_TRUE(got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i])))
        << text("element {} is {}, expected {}", i, got[i], wanted[i]);
  }
}

TEST(NarrowFloats, CastsRoundEveryNumberAndTieAsTheReferenceDoes) {
  for (const DType dtype : {kFloat16, kBFloat16}) {
    std::vector<float> numbers;
    for (uint32_t code = 0; code < 1 << 16; ++code) {
      auto bits = static_cast<uint16_t>(code);
      const auto exact = std::bit_cast<uint32_t>(static_cast<float>(TensorView{dtype, {}, &bits}.real_at(0)));
      const uint32_t tie = exact + (dtype == kFloat16 ? 1 << 12 : 1 << 15);
      for (const uint32_t near : {exact, tie - 1, tie, tie + 1}) numbers.push_back(std::bit_cast<float>(near));
    }
    numbers.insert(numbers.end(), {0x1p-25F, 0x3p-25F, 1e-30F, 1e5F, -1e30F, std::numeric_limits<float>::lowest()});
    Builder b;
    b.output("y", b.cast(b.cast(b.input("x", floats({kLength})), dtype), kFloat32));
    const Graph graph = b.finish();
    const std::vector inputs = {Tensor::of({std::ssize(numbers)}, numbers)};
    const Tensor expected = evaluate(graph, inputs)[0];
    for (const Isa isa : supported_isas()) expect_identical(Engine(graph, isa).run(inputs)[0], expected);
  }
}

TEST(NarrowFloats, ExplicitRoundingGivesTheReferenceEvaluatorsBits) {
  for (const DType dtype : {kFloat16, kBFloat16}) {
    // Small integers over 8 have exact sums in float32, so only the roundings can differ.
    const auto eighths = [](const Extents& shape, uint32_t seed) {
      const Tensor whole = Tensor::cast_of(random_tensor(shape, seed, -100, 100, kInt32), kFloat32);
      for (float& element : whole.elements<float>()) element /= 8;
      return whole;
    };
    Builder b;
    const ValueId x = b.input("x", floats({kBatch, 16}));
    const ValueId product = b.op("MatMul", {x, b.constant(Constant::of(eighths({16, 16}, 1)))});
    const ValueId sum = b.op("Add", {product, b.constant(Constant::of(eighths({16}, 2)))});
    b.output("y", b.op("Mul", {b.op("Relu", {sum}), x}));
    const Graph narrow = narrowed(b.finish(), dtype).graph;
    const std::vector inputs = {eighths({9, 16}, 3)};
    const std::vector<Tensor> expected = evaluate(narrow, inputs);
    EXPECT_TRUE(matches(on_engine(with_explicit_rounding(narrow), inputs), expected));
    EXPECT_FALSE(matches(on_engine(narrow, inputs), expected));
  }
}

TEST(NarrowFloats, ExplicitRoundingShowsAnOverflowThatTheEngineHides) {
  Builder b;
  const ValueId x = b.input("x", {kFloat16, Shape{2, 2}});
  b.output("y", b.op("Div", {b.op("MatMul", {x, x}), x}));
  const Graph graph = b.finish();
  const std::vector inputs = {random_tensor({2, 2}, 1, 300, 301, kFloat16)};
  EXPECT_TRUE(std::isfinite(on_engine(graph, inputs)[0].real_at(0)));
  EXPECT_TRUE(std::isinf(on_engine(with_explicit_rounding(graph), inputs)[0].real_at(0)));
}

TEST(NarrowFloats, RandomGraphsKeepTheirSignatureAndRoundAsTheReferenceDoes) {
  int64_t converted = 0;
  for (uint32_t seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    const Graph graph = generate_graph(seed);
    const Narrowed result = narrowed(graph);
    converted += std::ranges::count(result.converted, true);
    const std::vector<Tensor> inputs = generate_inputs(kCallSizes[0]);
    std::vector<Tensor> wide;
    try {
      wide = evaluate(graph, inputs);
    } catch (const Error&) {
      continue;
    }
    const std::vector<Tensor> narrow = evaluate(result.graph, inputs);
    const std::vector<Tensor> rounded = evaluate(with_explicit_rounding(result.graph), inputs);
    for (size_t output = 0; output < wide.size(); ++output) {
      ASSERT_EQ(narrow[output].dtype, wide[output].dtype);
      // A large operator is rounded once, where the evaluator rounds each of its few parts by 2^-11.
      if (matches(narrow[output], narrow[output])) {
        EXPECT_TRUE(matches(rounded[output], narrow[output], 8 * 0x1p-11));
      }
    }
  }
  EXPECT_GT(converted, 100);
}

TEST(NarrowFloats, CastsOnlyAtTheEdgesAndWeightsLazily) {
  Builder b;
  ValueId x = b.input("x", floats({kBatch, 16}));
  for (uint32_t layer = 0; layer < 3; ++layer)
    x = b.op("Tanh", {b.op("MatMul", {x, random_weight(b, {16, 16}, layer)})});
  b.output("y", x);
  const Graph graph = b.finish();
  const Graph narrow = narrowed(graph).graph;
  EXPECT_EQ(count_nodes(narrow, "Cast"), 2);
  EXPECT_EQ(count_nodes(narrowed(graph, kFloat16, false).graph, "Cast"), 0);
  EXPECT_EQ(constant_bytes(narrow), constant_bytes(graph) / 2);
  for (const Value& value : narrow.values) EXPECT_FALSE(value.constant && value.constant->ready());
}

TEST(NarrowFloats, ACheapNodeBetweenKeptOnesGetsNoCasts) {
  Builder b;
  const ValueId product = b.op("MatMul", {b.input("x", floats({kBatch, 16})), random_weight(b, {16, 16}, 1)});
  b.output("y", b.op("Erf", {b.op("Relu", {b.op("Tanh", {product})})}));
  const Graph graph = b.finish();
  const NarrowingPlan plan = plan_narrowing(graph, {.opset = kOpset, .keep_operators = {"Tanh"}, .keep_nodes = {3}});
  EXPECT_EQ(narrow_floats(graph, plan).converted, (std::vector{true, false, false, false}));
}

TEST(NarrowFloats, AnOperatorStaysWideInAnOpsetThatLacksItsForm) {
  Builder b;
  b.output("y", b.op("Conv", {b.input("x", floats({1, 2, 4, 4})), random_weight(b, {2, 2, 3, 3}, 1)}));
  const Graph graph = b.finish();
  EXPECT_EQ(plan_narrowing(graph, {kBFloat16, 21}).reasons[0], "Conv has no bfloat16 form before opset 22");
  EXPECT_EQ(plan_narrowing(graph, {kBFloat16, 22}).reasons[0], "");
}

TEST(NarrowFloats, FillsAndEpsilonsAreFollowedWhereSamplesShowNothing) {
  for (const double fill : {-3.4028e38, -1e9, -65504.0}) {
    Builder b;
    const ValueId x = b.input("x", floats({2, 4}));
    const ValueId bias = b.op("Mul", {b.input("hidden", floats({2, 4})), b.scalar(fill, kFloat32)});
    const ValueId scores = b.op("MatMul", {x, random_weight(b, {4, 4}, 1, "w")});
    b.output("weights", b.op("Softmax", {b.op("Add", {scores, bias})}));
    b.output("ratio", b.op("Div", {x, b.op("Sqrt", {b.op("Max", {scores, b.scalar(1e-12, kFloat32)})})}));
    const Graph graph = b.finish();
    const Graph narrow = narrowed(graph).graph;
    EXPECT_EQ(result_type(narrow, "MatMul"), kFloat16);
    for (const char* op : {"Mul", "Add", "Softmax", "Max", "Sqrt", "Div"}) EXPECT_EQ(result_type(narrow, op), kFloat32);
    EXPECT_EQ(narrowed(graph, kFloat16, false).wide_ports, std::vector<std::string>{"ratio"});
  }
}

TEST(NarrowFloats, SineOfAnActivationIsNarrowAndOfAPositionIsNot) {
  for (const bool of_positions : {false, true}) {
    Builder b;
    const ValueId x = b.op("MatMul", {b.input("x", floats({kLength, 4})), random_weight(b, {4, 4}, 1)});
    const ValueId positions = b.unsqueeze(b.cast(b.positions(x, 0), kFloat32), {1});
    const ValueId angles = b.op("MatMul", {positions, random_weight(b, {1, 4}, 2)});
    b.output("y", b.op("Mul", {x, b.op("Sin", {of_positions ? angles : x})}));
    const Graph narrow = narrowed(b.finish()).graph;
    EXPECT_EQ(result_type(narrow, "Mul"), kFloat16);
    EXPECT_EQ(
        narrow
            .type(Usage(narrow).producer(std::ranges::find(narrow.body.nodes, "Sin", &Node::op)->inputs[0])->inputs[0])
            .dtype,
        of_positions ? kFloat32 : kFloat16);
  }
}

}  // namespace
}  // namespace burnish
