#include "ir/evaluator.h"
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
