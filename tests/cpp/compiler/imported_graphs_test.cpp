// The engine on what only ONNX files have: control flow, false names, presets, and norms of any shape.
#include "compiler/compiled_model.h"
#include "engine_check.h"
#include "support/errors.h"
#include "support/graphs.h"

namespace burnish {
namespace {

const Dim kFree = Dim::unknown();

class Imported : public testing::Test, public RandomGraph {
 protected:
  explicit Imported(const std::map<std::string, Shape>& declared = {}) {
    set_origin(std::make_shared<const Origin>(Origin{10, {{"", 21}}, {}, declared}));
  }

  std::vector<Tensor> run(const std::vector<Tensor>& inputs) {
    if (!compiled_) compiled_ = std::make_unique<CompiledModel>(graph_ = finish(), best_isa(), true, pool_);
    std::vector<TensorView> views(inputs.begin(), inputs.end());
    std::vector<size_t> outputs(graph_.output_names.size());
    std::iota(outputs.begin(), outputs.end(), 0);
    const auto [plan, kept_rows] = compiled_->choose(outputs, views);
    return context_.run(plan, views, kept_rows, pool_, nullptr);
  }

  void expect_right(const std::vector<Tensor>& inputs) {
    const std::vector<Tensor> results = run(inputs);
    EXPECT_TRUE(matches(results, evaluate(graph_, inputs), 1e-5));
  }

 private:
  Graph graph_;
  ThreadPool pool_{2};
  std::unique_ptr<CompiledModel> compiled_;
  Context context_;
};

TEST_F(Imported, ALoopCarriesAValueThatGrowsAndStopsByItsCondition) {
  const ValueId x = input("x", burnish::floats({kFree}));
  const ValueId turns = input("turns", {DType::kInt64, Shape{}});
  const ValueId doubled = op("Add", {x, x});
  const Types arguments = {{DType::kInt64, Shape{}}, {DType::kBool, Shape{}}, {DType::kFloat32}};
  std::vector<Block> body = {block("body", arguments, [&](const Values& given) {
    const ValueId longer = op("Concat", {given[2], doubled}, {{"axis", 0}});
    return Values{op("Less", {given[0], scalar(2, DType::kInt64)}), longer, given[0]};
  })};
  const Values results = node(*find_operator("Loop"), {turns, ValueId::kNone, x}, {}, std::move(body), 2);
  output("grown", results[0]);
  output("turns_taken", results[1]);

  const auto with_turns = [&](int64_t count) {
    return run({Tensor::of<float>({1}, {3}), Tensor::of<int64_t>({}, {count})});
  };
  EXPECT_TRUE(matches(with_turns(9), {Tensor::of<float>({4}, {3, 6, 6, 6}), Tensor::of<int64_t>({3}, {0, 1, 2})}));
  EXPECT_TRUE(matches(with_turns(1), {Tensor::of<float>({2}, {3, 6}), Tensor::of<int64_t>({1}, {0})}));
  EXPECT_TRUE(matches(with_turns(0), {Tensor::of<float>({1}, {3}), Tensor::of<int64_t>({0}, {})}));
}

TEST_F(Imported, BranchesShareAWeightAndMayDifferInRank) {
  const ValueId x = input("x", burnish::floats({kFree, 24}));
  const ValueId matrix = weight({24, 24});
  const auto product = [&] { return op("MatMul", {x, matrix}); };
  const Values results = add_if(
      *this, input("choice", {DType::kBool, Shape{}}), [&] { return Values{op("Relu", {product()}), x}; },
      [&] { return Values{unsqueeze(product(), {0}), matrix}; });
  output("y", op("Tanh", {results[0]}));
  output("z", results[1]);
  for (const bool choice : {true, false, true}) expect_right({floats({between(1, 9), 24}), boolean(choice)});
}

TEST_F(Imported, ABranchThatCannotRunFailsOnlyWhenItIsTaken) {
  const ValueId x = input("x", burnish::floats({2, 3}));
  set_scope("squeezer");
  output("y", add_if(
                  *this, input("choice", {DType::kBool, Shape{}}),
                  [&] { return Values{op("Squeeze", {x, integers({0})})}; }, [&] { return Values{x}; })[0]);
  expect_right({floats({2, 3}), boolean(false)});
  EXPECT_ERROR(run({floats({2, 3}), boolean(true)}), "Squeeze in squeezer");
}

class SameNames : public Imported {
 protected:
  SameNames() : Imported({{"a", {kBatch, 4}}, {"b", {kBatch, 4}}}) {}
};

TEST_F(SameNames, ProveNothing) {
  const ValueId a = input("a", burnish::floats({kFree, 4}));
  const ValueId b = input("b", burnish::floats({kFree, 4}));
  output("rows", op("Sub", {op("Shape", {a}), op("Shape", {b})}));
  output("joined", op("Concat", {a, b}, {{"axis", 0}}));
  for (const int64_t rows : {3, 5, 3, 0}) expect_right({floats({3, 4}), floats({rows, 4})});
}

TEST_F(Imported, ATableMayBeShorterThanTheAxisThatItIsCutTo) {
  const ValueId x = input("x", burnish::floats({kFree}));
  output("y", op("Slice", {weight({80}), integers({0}), op("Shape", {x})}));
  for (const int64_t length : {5, 80, 81, 0}) expect_right({floats({length})});
}

TEST_F(Imported, APresetHoldsUnlessTheCallGivesTheInput) {
  const ValueId x = input("x", burnish::floats({1, 2}));
  const ConstantPtr preset = Constant::of(Tensor::of<float>({2, 1}, {1, 10}));
  output("y", op("MatMul", {x, input("w", burnish::floats({2, kFree}), std::nullopt, preset)}));
  const Tensor row = Tensor::of<float>({1, 2}, {2, 3});
  EXPECT_TRUE(matches(run({row, Tensor()})[0], Tensor::of<float>({1, 1}, {32})));
  EXPECT_TRUE(matches(run({row, Tensor::of<float>({2, 2}, {1, 0, 0, 1})})[0], row));
}

TEST_F(Imported, ANormOfUnknownRankIsDecomposedForEachCall) {
  output("y", op("InstanceNormalization", {input("x", {DType::kFloat32}), weight({3}), weight({3})}));
  expect_right({floats({2, 3, 5})});
  expect_right({floats({1, 3, 2, 4})});
  EXPECT_ERROR(run({floats({1, 4, 2})}), "the number of channels");
}

TEST_F(Imported, HalvesAreComputedWideAndRoundedWhereTheGraphCasts) {
  const auto half = [](const Tensor& tensor) { return Tensor::cast_of(tensor, DType::kFloat16); };
  const ValueId x = input("x", {DType::kFloat16, Shape{kFree, 2}});
  const ValueId ones = constant(Constant::of(half(Tensor::of<float>({2, 1}, {1, 1}))));
  // 300 squared is past the largest half.
  output("root", op("Sqrt", {op("MatMul", {op("Mul", {x, x}), ones})}));
  const ValueId third = op("Div", {cast(x, DType::kFloat32), scalar(3, DType::kFloat32)});
  output("rounded", cast(cast(third, DType::kFloat16), DType::kFloat32));
  EXPECT_TRUE(matches(run({half(Tensor::of<float>({1, 2}, {300, 400}))}),
                      {half(Tensor::of<float>({1, 1}, {500})), Tensor::of<float>({1, 2}, {100, 133.375})}));
}

TEST(NormKernels, MatchTheirDecompositionsFarFromZero) {
  for (const Isa isa : supported_isas()) {
    RandomGraph b;
    const ValueId x = b.input("x", floats({kBatch, 6, kLength, 7}));
    b.output("group", b.op("GroupNorm", {x, b.weight({6}), b.weight({6})}, {{"groups", 2}}));
    b.output("rms", b.op("RMSNorm", {b.op("Add", {x, b.weight({7})}), b.weight({7})}));
    Engine engine(b.finish(), isa);
    for (const int64_t length : {1, 9, 700}) engine.expect_right({b.floats({2, 6, length, 7}, 1, 20)});
    EXPECT_EQ(engine.count_steps({b.floats({1, 6, 1, 7})}, "ReduceMean"), 0);
  }
}

}  // namespace
}  // namespace burnish
