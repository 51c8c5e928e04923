// Every pass, and the engine, must keep the results of random graphs. BURNISH_TEST_SEEDS=FIRST:COUNT picks other seeds.
#include <cstdio>
#include <cstdlib>

#include "base/error.h"
#include "compiler/compiled_model.h"
#include "compiler/graph_generator.h"
#include "ir/evaluator.h"
#include "passes/decompose.h"
#include "passes/fix_dimensions.h"
#include "passes/raise.h"
#include "passes/simplify.h"
#include "runtime/context.h"
#include "support/graphs.h"

namespace burnish {
namespace {

struct Call {
  CallSizes sizes;
  std::vector<Tensor> inputs;
  std::vector<Tensor> expected;
};

std::vector<Call> accepted_calls(const Graph& graph) {
  std::vector<Call> calls;
  for (const CallSizes& sizes : kCallSizes) {
    const std::vector<Tensor> inputs = generate_inputs(sizes);
    try {
      calls.push_back({sizes, inputs, evaluate(graph, inputs)});
    } catch (const Error&) {
      continue;
    }
  }
  return calls;
}

void expect_results(std::string_view step, const Call& call, FunctionRef<std::vector<Tensor>()> run) {
  const auto [batch, other_batch, length] = call.sizes;
  const std::string context = text("{} at sizes {}, {}, {}", step, batch, other_batch, length);
  try {
    const std::vector<Tensor> results = run();
    ASSERT_EQ(results.size(), call.expected.size()) << context;
    for (size_t i = 0; i < results.size(); ++i)
      ASSERT_TRUE(close_where_finite(results[i], call.expected[i])) << context << ", output " << i;
  } catch (const Error& error) {
    FAIL() << context << ": " << error.what();
  }
}

int64_t node_count(const Graph& graph) {
  int64_t count = 0;
  for_each_node(graph.body, [&](const Node&) { ++count; });
  return count;
}

void expect_settled_and_no_larger(const Graph& graph, const Graph& simple) {
  constexpr int64_t kNodeBytes = 64;
  const auto bytes_of = [](const Graph& of) { return constant_bytes(of) + kNodeBytes * node_count(of); };
  EXPECT_LE(bytes_of(simple), bytes_of(graph));
  const Graph again = simplify(simple);
  EXPECT_EQ(node_count(again), node_count(simple));
  EXPECT_EQ(constant_bytes(again), constant_bytes(simple));
}

void check_passes(const Graph& graph, const std::vector<Call>& calls) {
  const Graph simple = simplify(graph);
  expect_settled_and_no_larger(graph, simple);
  const Graph raised = raise_operators(simple);
  const Graph decomposed = decompose(raised, [](const Graph&, const Node&) { return false; });
  const SpecializedGraph usual = specialize_for_usual_calls(graph);
  for (const Call& call : calls) {
    const auto check = [&](std::string_view pass, const Graph& result) {
      expect_results(pass, call, [&] { return evaluate(result, call.inputs); });
    };
    check("simplify", simple);
    check("raise_operators", raised);
    check("decompose", decomposed);
    if (usual.call.describes(std::vector<TensorView>(call.inputs.begin(), call.inputs.end()))) {
      check("specialize_for_usual_calls", usual.graph);
    }
    if (call.sizes.length > 0)
      check("fix_dimensions", simplify(fix_dimensions(graph, {{"length", call.sizes.length}})));
  }
}

void check_engine(const Graph& graph, const std::vector<Call>& calls, ThreadPool& pool) {
  CompiledModel model(graph, best_isa(), true, pool);
  Context context;
  std::vector<size_t> outputs(graph.output_names.size());
  std::iota(outputs.begin(), outputs.end(), 0);
  for (const Call& call : calls) {
    expect_results("the engine", call, [&] {
      std::vector<TensorView> views(call.inputs.begin(), call.inputs.end());
      const auto [plan, kept_rows] = model.choose(outputs, views);
      return context.run(plan, views, kept_rows, pool, nullptr);
    });
  }
}

TEST(RandomGraphs, KeepTheirResults) {
  uint32_t first = 0;
  uint32_t count = 100;
  if (const char* seeds = std::getenv("BURNISH_TEST_SEEDS")) {
    const std::string range = seeds;
    first = std::stoul(range);
    count = std::stoul(range.substr(range.find(':') + 1));
  }
  ThreadPool pool(1);
  size_t call_count = 0;
  for (uint32_t seed = first; seed < first + count; ++seed) {
    const Graph graph = generate_graph(seed);
    SCOPED_TRACE(count == 1 ? to_string(graph) + to_string(simplify(graph)) : text("seed {}", seed));
    const std::vector<Call> calls = accepted_calls(graph);
    call_count += calls.size();
    EXPECT_NO_THROW(check_passes(graph, calls));
    EXPECT_NO_THROW(check_engine(graph, calls, pool));
  }
  EXPECT_GE(call_count, 3 * count);
}

}  // namespace
}  // namespace burnish
