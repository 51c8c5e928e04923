#include "ir/evaluator.h"
#include "ir/rewriter.h"
#include "ir/signature.h"
#include "support/errors.h"
#include "support/graphs.h"

namespace burnish {
namespace {

const Dim kBatch = Dim::symbol("batch");
const Dim kLength = Dim::symbol("length");

TEST(Dim, IsAPolynomialInOneNormalForm) {
  EXPECT_EQ((kBatch + 1) * (kBatch - 1), kBatch * kBatch - 1);
  EXPECT_EQ(kBatch * kLength, kLength * kBatch);
  EXPECT_EQ((kBatch + 3 - kBatch).value(), 3);
  EXPECT_EQ(to_string(kLength * 2 + kBatch * kLength + 5), "batch*length + 2*length + 5");
  EXPECT_EQ(*(kBatch * 1 + 0).name(), "batch");
  EXPECT_EQ((kBatch * 2).name(), nullptr);
  EXPECT_TRUE((kBatch + 1).never_negative());
  EXPECT_FALSE((kBatch - kLength).never_negative());
}

TEST(Dim, AgreesWithArithmeticOnNumbers) {
  std::mt19937 generator(3);
  const auto size_of = [](const std::string& name) -> int64_t { return name == "batch" ? 3 : 7; };
  const std::vector<Dim> leaves = {kBatch, kLength, 2, -5, kBatch + kLength};
  for (int trial = 0; trial < 200; ++trial) {
    Dim dim = 1;
    int64_t number = 1;
    for (int step = 0; step < 6; ++step) {
      const Dim& leaf = leaves[generator() % leaves.size()];
      const int64_t size = leaf.evaluate(size_of);
      const auto operation = generator() % 3;
      dim = operation == 0 ? dim + leaf : operation == 1 ? dim - leaf : dim * leaf;
      number = operation == 0 ? number + size : operation == 1 ? number - size : number * size;
    }
    ASSERT_EQ(dim.evaluate(size_of), number) << to_string(dim);
    ASSERT_EQ((dim * kLength * 6).divided_by(kLength * 3), dim * 2);
  }
}

TEST(Dim, IsUnknownWhereNothingCanBeProved) {
  EXPECT_NE(Dim::unknown(), Dim::unknown());
  EXPECT_FALSE((Dim::unknown() + 1).known());
  EXPECT_FALSE((kBatch * 3).divided_by(2).known());
  EXPECT_FALSE(kBatch.divided_by(kLength).known());
  EXPECT_FALSE(kBatch.divided_by(0).known());
  EXPECT_EQ(to_string(public_shape(broadcast({kBatch, 1, kBatch, kBatch}, {kLength, kLength, 4}))),
            "[batch, length, ?, 4]");
  EXPECT_ERROR(broadcast({2}, {3}), "do not broadcast");
}

TEST(Builder, FollowsSymbolsThroughShapes) {
  Builder b;
  const ValueId x = b.input("x", floats({kBatch, kLength, 8}));
  EXPECT_EQ(to_string(b.type(b.op("Reshape", {x, b.integers({-1, 4})}))), "float32[2*batch*length, 4]");
  EXPECT_EQ(to_string(b.type(b.op("Concat", {x, x}, {{"axis", 1}}))), "float32[batch, 2*length, 8]");
  EXPECT_EQ(to_string(b.type(b.positions(x, 1))), "int64[length]");
}

TEST(Builder, NamesTheNodeAndTheMistake) {
  Builder b;
  const ValueId x = b.input("x", floats({kBatch, 8}));
  b.set_scope("layer.0");
  EXPECT_ERROR(b.op("Linear", {x, random_weight(b, {4, 7}, 1)}),
               "Linear in layer.0: the inputs disagree on the input width: 8 and 7");
  EXPECT_ERROR(b.op("Add", {x, b.integers({1})}), "Add in layer.0: expected inputs of one element type");
  EXPECT_ERROR(b.op("Add", {x}), "input 1 is missing");
  EXPECT_ERROR(b.op("Relu", {x, x}), "expected at most 1 inputs, got 2");
  EXPECT_ERROR(b.op("Softmax", {x}, {{"axis", 2}}), "axis 2 is out of range for rank 2");
  EXPECT_ERROR(b.op("Softmax", {x}, {{"axes", 1}}), "Softmax has no attribute 'axes'");
  EXPECT_ERROR(b.op("Softmax", {x}, {{"axis", 1.0F}}), "the attribute 'axis' has the wrong type");
  EXPECT_ERROR(b.op("Softmin", {x}), "there is no operator 'Softmin'");
  b.output("y", x);
  EXPECT_ERROR(b.output("y", x), "two outputs are named 'y'");
}

TEST(Builder, AddsEqualNodesAndConstantsOnce) {
  Builder b;
  const ValueId x = b.input("x", floats({2, 2}));
  EXPECT_EQ(b.op("Softmax", {x}), b.op("Softmax", {x}, {{"axis", -1}}));
  EXPECT_NE(b.op("Softmax", {x}), b.op("Softmax", {x}, {{"axis", 0}}));
  EXPECT_EQ(b.scalar(1, DType::kInt64), b.scalar(1, DType::kInt64));
  EXPECT_NE(b.scalar(1, DType::kInt64), b.integers({1}));
  EXPECT_NE(b.scalar(0, DType::kInt32), b.scalar(0, DType::kFloat32));
  const ConstantPtr weight = Constant::of(random_tensor({8, 8}, 1));
  EXPECT_EQ(b.constant(weight), b.constant(weight));
  // A foreign operator may be random.
  EXPECT_NE(b.foreign("", "Bernoulli", {x}, {}, {b.type(x)}), b.foreign("", "Bernoulli", {x}, {}, {b.type(x)}));
}

TEST(Builder, DropsWhatNoOutputNeeds) {
  Builder b;
  const ValueId x = b.input("x", floats({2}));
  b.op("Add", {b.input("unused", floats({2})), random_weight(b, {2}, 1)});
  b.output("y", b.op("Relu", {x}));
  const Graph graph = b.finish();
  EXPECT_EQ(graph.body.nodes.size(), 1);
  EXPECT_EQ(graph.body.inputs.size(), 2);
  EXPECT_EQ(constant_bytes(graph), 0);
}

// first ? (x + x) * 2 : (second ? x * x : x + x), plus x * x. Branches read outer values, and repeat outer nodes.
Graph nested_branches() {
  Builder b;
  const ValueId x = b.input("x", floats({kBatch}));
  const ValueId first = b.input("first", {DType::kBool, Shape{}});
  const ValueId second = b.input("second", {DType::kBool, Shape{}});
  const ValueId sum = b.op("Add", {x, x});
  const auto square = [&] { return Values{b.op("Mul", {x, x})}; };
  const Values chosen = add_if(
      b, first, [&] { return Values{b.op("Mul", {b.op("Add", {x, x}), b.scalar(2, DType::kFloat32)})}; },
      [&] { return add_if(b, second, square, [&] { return Values{sum}; }); });
  b.output("y", b.op("Add", {chosen[0], square()[0]}));
  return b.finish();
}

std::vector<double> results_at_three(const Graph& graph) {
  std::vector<double> results;
  for (const auto& [first, second] : {std::pair(true, true), {false, true}, {false, false}}) {
    const std::vector<Tensor> inputs = {Tensor::of<float>({1}, {3}), boolean(first), boolean(second)};
    results.push_back(evaluate(graph, inputs)[0].real_at(0));
  }
  return results;
}

TEST(Subgraphs, ShareOuterNodesButKeepTheirOwn) {
  const Graph graph = nested_branches();
  EXPECT_EQ(count_nodes(graph, "Add"), 2);
  EXPECT_EQ(count_nodes(graph, "Mul"), 3);
  EXPECT_EQ(results_at_three(graph), std::vector<double>({21, 18, 15}));
}

TEST(Subgraphs, AreRewrittenToo) {
  const Graph graph = rewrite(nested_branches(), [](Rewriter& rewriter, const Node& node) {
    if (node.is("Mul")) rewriter.replace(node, {rewriter.op("Sub", rewriter.mapped(node.inputs))});
    return node.is("Mul");
  });
  EXPECT_EQ(count_nodes(graph, "Mul"), 0);
  EXPECT_EQ(results_at_three(graph), std::vector<double>({4, 0, 6}));
}

TEST(Usage, CountsAnOutputAsAUse) {
  Builder b;
  const ValueId inner = b.op("Tanh", {b.input("x", floats({2}))});
  const ValueId shown = b.op("Relu", {inner});
  b.output("shown", shown);
  b.output("y", b.op("Erf", {shown}));
  const Graph graph = b.finish();
  const Usage usage(graph);
  EXPECT_NE(usage.sole_producer(inner, "Tanh"), nullptr);
  EXPECT_NE(usage.producer(shown, "Relu"), nullptr);
  EXPECT_EQ(usage.sole_producer(shown, "Relu"), nullptr);
}

TEST(Evaluator, NamesTheNodeThatFails) {
  Builder b;
  b.set_scope("embeddings");
  b.output("y", b.op("Gather", {random_weight(b, {4, 2}, 1), b.input("ids", {DType::kInt64, Shape{1}})}));
  const std::vector<Tensor> inputs = {Tensor::of<int64_t>({1}, {4})};
  EXPECT_ERROR(evaluate(b.finish(), inputs), "Gather in embeddings: the index 4 is out of range for an axis of size 4");
}

class SignatureCheck : public testing::Test {
 protected:
  static Tensor ones(const Extents& shape) { return random_tensor(shape, 0, 1, 1, DType::kInt64); }
  void check(const std::vector<NamedTensor>& given) const { signature_.check(given); }
  void check(const Tensor& ids, const Tensor& mask) const { check({{"mask", mask}, {"ids", ids}}); }

  TensorType tokens_{DType::kInt64, Shape{kBatch, kLength}};
  Signature signature_{{{"ids", tokens_, IntegerRange{0, 9, "the vocabulary"}}, {"mask", tokens_}},
                       {{"logits", floats({kBatch})}},
                       {{"length", {300, "the position table"}}}};
};

TEST_F(SignatureCheck, AcceptsTheLimitsAndAnEmptyBatch) {
  EXPECT_NO_THROW(check(Tensor::of<int64_t>({1, 2}, {0, 9}), ones({1, 2})));
  EXPECT_NO_THROW(check(ones({0, 300}), ones({0, 300})));
}

TEST_F(SignatureCheck, NamesWrongNames) {
  const Tensor one = ones({1, 1});
  EXPECT_ERROR(check({{"ids", one}}), "the input 'mask' is missing; the model takes: ids, mask");
  EXPECT_ERROR(check({{"id", one}}), "the model has no input 'id'; its inputs are: ids, mask");
  EXPECT_ERROR(check({{"ids", one}, {"ids", one}}), "the input 'ids' is given twice");
  EXPECT_ERROR(signature_.output_index("scores"), "no output 'scores'; its outputs are: logits");
}

TEST_F(SignatureCheck, NamesWrongTypesAndShapes) {
  EXPECT_ERROR(check(random_tensor({1, 1}, 1), ones({1, 1})), "the input 'ids' must be int64, but it is float32");
  EXPECT_ERROR(check(ones({2}), ones({1, 2})), "'ids' must have the shape [batch, length], but it has [2]");
  EXPECT_ERROR(check(ones({1, 2}), ones({1, 3})),
               "'mask' has the shape [1, 3] and 'ids' has [1, 2], but they must "
               "agree on length");
  EXPECT_ERROR(check(ones({1, 301}), ones({1, 301})), "length 301, which is past the position table (at most 300)");
  signature_.names_bind = false;
  EXPECT_NO_THROW(check(ones({1, 2}), ones({1, 3})));
}

TEST_F(SignatureCheck, LocatesAValueOutOfRange) {
  const Tensor ids = ones({3, 200});
  for (const int64_t id : {-1, 10}) {
    ids.elements<int64_t>()[2 * 200 + 150] = id;
    EXPECT_ERROR(check(ids, ones({3, 200})),
                 text("holds {} at [2, 150], which is outside the vocabulary (0 to 9)", id));
  }
}

}  // namespace
}  // namespace burnish
