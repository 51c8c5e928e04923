#include "engine_check.h"
#include "support/graphs.h"

namespace burnish {
namespace {

TEST(RecurrentKernels, MatchTheReferenceInEachDirectionAndLayout) {
  const std::vector<std::string> directions = {"forward", "reverse", "bidirectional"};
  for (const Isa isa : supported_isas()) {
    for (int variant = 0; variant < 12; ++variant) {
      const bool lstm = variant % 2 == 0;
      const int64_t batch_first = variant / 2 % 2;
      const int64_t count = variant / 4 == 2 ? 2 : 1;
      const bool bare = variant % 3 == 0;
      const int64_t hidden = variant % 5 == 0 ? 70 : 5;
      const int64_t width = hidden * (lstm ? 4 : 3);
      RandomGraph b;
      const Extents state = batch_first != 0 ? Extents{4, count, hidden} : Extents{count, 4, hidden};
      Values inputs = {b.input("x", floats(batch_first != 0 ? Shape{4, kLength, 9} : Shape{kLength, 4, 9})),
                       b.weight({count, width, 9}, 0.3F), b.weight({count, width, hidden}, 0.1F)};
      if (!bare) {
        const ValueId lengths = b.constant(Constant::of(Tensor::of<int32_t>({4}, {3, 0, 1, 2})));
        inputs.insert(inputs.end(), {b.weight({count, 2 * width}), lengths, b.weight(state)});
        if (lstm) inputs.push_back(b.weight(state));
      }
      Attributes settings = {{"direction", directions[variant / 4]}, {"layout", batch_first}};
      if (!lstm) settings.set("linear_before_reset", 1);
      for (const ValueId result : b.node(*find_operator(lstm ? "LSTM" : "GRU"), inputs, settings)) {
        b.output(std::to_string(index_of(result)), result);
      }
      Engine engine(b.finish(), isa);
      for (const int64_t steps : {3, 30}) {
        const Tensor x = b.floats(batch_first != 0 ? Extents{4, steps, 9} : Extents{steps, 4, 9});
        engine.expect_right({x});
        EXPECT_FALSE(engine.choose({x}).plan.steps.at(0).kernel->is_reference());
      }
    }
  }
}

}  // namespace
}  // namespace burnish
