// The other kernels, and small models.
#include "gpu/specimens.h"

namespace burnish {
namespace {

IN_BOTH_TYPES(Operators);

TEST_P(Operators, ThatMoveElements) {
  add_movements(s);
  expect_right(s, 0);
}

TEST_P(Operators, ThatFoldLines) {
  add_folds(s);
  expect_right(s);
}

TEST_P(Operators, OnEachElement) {
  add_functions(s);
  expect_right(s);
}

TEST_P(Operators, NormsOfAnyWidth) {
  for (const int64_t width : {1, 7, 768, 4100}) s.gives({s.normalized(s.values({5, width}, 1, 1, 3))});
  s.gives({s.op("RMSNorm", {s.op("Add", {s.values({1200, 48}), s.values({48})}), s.weights({48})})});
  expect_right(s);
}

// The squares of these values are far past the largest float16.
TEST_P(Operators, GroupNormSumsInFloat32) {
  const ValueId x = s.values({1, 32, 64, 64}, 0, 300, 1000);
  s.gives({s.op("GroupNorm", {x, s.weights({32}), s.weights({32})}, {{"groups", 8}})});
  expect_right(s);
}

TEST_P(Operators, PoolsAndResizes) {
  const ValueId x = s.values({2, 3, 9, 8});
  for (const int64_t counts_padding : {0, 1}) {
    s.gives({s.op("AveragePool", {x},
                  {{"kernel_shape", Integers{3, 2}},
                   {"strides", Integers{2, 2}},
                   {"pads", Integers{1, 1, 0, 0}},
                   {"ceil_mode", 1},
                   {"count_include_pad", counts_padding}})});
  }
  s.gives({s.op("MaxPool", {s.values({2, 3, 20})}, {{"kernel_shape", Integers{3}}, {"dilations", Integers{2}}}),
           s.op("GlobalMaxPool", {x})});
  for (const char* mode : {"nearest", "linear", "cubic"}) {
    s.gives({s.op("Resize", {x, kNone, kNone, s.integers({2, 3, 5, 19})}, {{"mode", mode}})});
  }
  expect_right(s);
}

TEST_P(Operators, ASmallBertTakesSevenLaunchesALayer) {
  add_bert(s);
  const OnDevice model(s, *device);
  model.expect_right(2);  // It has two layers.
  std::map<std::string, int64_t> steps = model.steps();
  std::erase_if(steps, [](const auto& step) { return step.first.ends_with("(CPU)"); });
  EXPECT_EQ(steps, (std::map<std::string, int64_t>{
                       {"Elementwise", 1}, {"Product", 8}, {"RowNorm", 5}, {"TiledAttention", 2}}));
  EXPECT_EQ(model.engine().warning(), "");
}

TEST_P(Operators, AnImageBlockStaysChannelsLast) {
  add_image_block(s);
  const OnDevice model(s, *device);
  model.expect_right();
  const std::map<std::string, int64_t> steps = model.steps();
  EXPECT_EQ(steps.at("Transpose"), 2);
  EXPECT_FALSE(steps.contains("Elementwise"));
}

}  // namespace
}  // namespace burnish
