#include "ir/evaluator.h"
#include "ir/signature.h"
#include "passes/fix_dimensions.h"
#include "passes/nudge.h"
#include "support/errors.h"
#include "support/graphs.h"

namespace burnish {
namespace {

Graph embedding() {
  Builder b;
  const ValueId ids = b.input("ids", {DType::kInt64, Shape{Dim::symbol("rows"), Dim::symbol("length")}});
  b.limit_dim("length", {16, "the position table"});
  b.output("y", b.op("Gather", {random_weight(b, {5, 64}, 1), ids}));
  return b.finish();
}

TEST(FixDimensions, ReachesTheOutputs) {
  const Graph graph = fix_dimensions(embedding(), {{"length", 16}});
  EXPECT_EQ(to_string(graph.type(graph.body.outputs[0])), "float32[rows, 16, 64]");
  EXPECT_TRUE(graph.dim_limits.empty());
}

TEST(FixDimensions, RefusesWhatTheModelDoesNotTake) {
  EXPECT_ERROR(fix_dimensions(embedding(), {{"width", 2}}), "no dimension 'width'; its dimensions are: length, rows");
  EXPECT_ERROR(fix_dimensions(embedding(), {{"length", 17}}), "past the position table");
  EXPECT_ERROR(fix_dimensions(embedding(), {{"rows", 0}}), "at least 1");
}

TEST(FixDimensions, GoesByTheNamesThatAFileDeclares) {
  const Shape declared = {Dim::symbol("rows"), Dim::symbol("length")};
  Builder b;
  b.set_origin(std::make_shared<const Origin>(Origin{.input_shapes = {{"a", declared}, {"b", declared}},
                                                     .output_shapes = {{"sum", declared}, {"found", declared}}}));
  const TensorType free = floats({Dim::unknown(), Dim::unknown()});
  const ValueId sum = b.op("Add", {b.input("a", free), b.input("b", free)});
  b.output("sum", sum);
  b.output("found", b.op("NonZero", {sum}));
  const Graph graph = b.finish();
  const Signature signature = signature_of(fix_dimensions(graph, {{"length", 7}}));
  EXPECT_EQ(to_string(signature.inputs[0].type), "float32[rows, 7]");
  EXPECT_EQ(to_string(signature.inputs[1].type), "float32[rows, 7]");
  EXPECT_EQ(to_string(signature.outputs[0].type), "float32[rows, 7]");
  EXPECT_EQ(to_string(signature.outputs[1].type), "int64[2, length]");
  EXPECT_ERROR(fix_dimensions(graph, {{"width", 2}}), "no dimension 'width'; its dimensions are: length, rows");
}

TEST(Nudge, MovesEmbeddingsByOneUlpBothWays) {
  const std::vector inputs = {Tensor::of<int64_t>({1, 2}, {3, 0})};
  const Tensor before = evaluate(embedding(), inputs)[0];
  const Tensor after = evaluate(nudge_first_activations(embedding()), inputs)[0];
  int grown = 0;
  for (int64_t i = 0; i < before.count(); ++i) {
    const float was = before.elements<float>()[i];
    const float is = after.elements<float>()[i];
    EXPECT_NE(is, was);
    EXPECT_EQ(is, std::nextafter(was, is));
    grown += std::abs(is) > std::abs(was) ? 1 : 0;
  }
  EXPECT_NEAR(grown, 64, 32);
}

}  // namespace
}  // namespace burnish
