#include "measure/judge.h"

#include "runners/reference_runner.h"
#include "support/errors.h"
#include "support/graphs.h"

namespace burnish {
namespace {

// y = (x - offset) / divisor. With an offset near x, one ulp of x is a large share of y.
class JudgeTest : public testing::Test {
 protected:
  Judge judge_of(float offset, float divisor = 1) {
    Builder b;
    const ValueId centred = b.op("Sub", {b.input("x", floats({2})), b.scalar(offset, DType::kFloat32)});
    b.output("y", b.op("Div", {centred, b.scalar(divisor, DType::kFloat32)}));
    graph_ = b.finish();
    return {graph_, [this](const Graph& graph) {
              ++opened_;
              return open_reference(graph);
            }};
  }

  static Tensor pair(float first, float second) { return Tensor::of<float>({2}, {first, second}); }

  Graph graph_;
  std::vector<NamedTensor> inputs_ = {{"x", pair(5000, 5001)}};
  int opened_ = 0;
};

TEST_F(JudgeTest, AMatchCostsNothingMore) {
  Judge judge = judge_of(0);
  judge.turn_to(inputs_, {pair(5000, 5001)});
  EXPECT_TRUE(judge.assess(0, pair(5000.4, 5001)).matches);
  EXPECT_EQ(opened_, 0);
  EXPECT_EQ(judge.history().disagreements, 0);
}

TEST_F(JudgeTest, TheReferenceUpholdsARightBaseline) {
  Judge judge = judge_of(0);
  judge.turn_to(inputs_, {pair(5000, 5001)});
  EXPECT_FALSE(judge.assess(0, pair(5000.6, 5001)).matches);
  EXPECT_EQ(judge.history().disagreements, 1);
  EXPECT_EQ(judge.baseline_fault(), "");
}

TEST_F(JudgeTest, TheNoiseFloorIsFourTimesTheEffectOfOneUlp) {
  constexpr float kUlp = 0x1p-11;
  Judge judge = judge_of(5000);
  judge.turn_to(inputs_, {pair(0, 1)});
  EXPECT_TRUE(judge.assess(0, pair(4 * kUlp, 1)).matches);
  EXPECT_EQ(judge.history().noise_floor, 4 * kUlp);
  EXPECT_EQ(judge.history().disagreements, 0);
  EXPECT_FALSE(judge.assess(0, pair(5 * kUlp, 1)).matches);
  EXPECT_EQ(opened_, 2);
}

TEST_F(JudgeTest, TheReferenceOverrulesAWrongBaseline) {
  Judge judge = judge_of(0);
  judge.turn_to(inputs_, {pair(5000, 4000)});
  EXPECT_TRUE(judge.assess(0, pair(5000, 5001)).matches);
  EXPECT_EQ(judge.baseline_fault(), "'y' is 4000 at [1], not 5001");
  EXPECT_FALSE(judge.assess(0, pair(5000, 4000)).matches);
}

TEST_F(JudgeTest, NonFiniteValuesAreTheRuntimesFaultOrTheModels) {
  Judge sound = judge_of(0);
  sound.turn_to(inputs_, {pair(5000, NAN)});
  EXPECT_NE(sound.baseline_fault(), "");
  Judge broken = judge_of(0, 0);
  EXPECT_ERROR(broken.turn_to(inputs_, {pair(INFINITY, INFINITY)}), "the baseline's output 'y' is not finite");
}

}  // namespace
}  // namespace burnish
