#include <limits>

#include "ir/evaluator.h"
#include "support/errors.h"
#include "support/graphs.h"

namespace burnish {
namespace {

constexpr int64_t kMost = std::numeric_limits<int64_t>::max();
constexpr int64_t kLeast = std::numeric_limits<int64_t>::min();

class ShapeRules : public testing::Test {
 protected:
  ValueId size(ValueId value, int64_t axis) { return b.unsqueeze(b.select(b.op("Shape", {value}), 0, axis), {0}); }
  ValueId list(Values parts) { return b.op("Concat", std::move(parts)); }
  /// A list whose contents are these, as if computed.
  ValueId computed(std::vector<Dim> contents) {
    return b.input("list", {DType::kInt64, Shape{std::ssize(contents)}, contents});
  }
  ValueId slice(ValueId value, const Dim& start, const Dim& end, int64_t axis, int64_t step = 1) {
    return b.op("Slice", {value, computed({start}), computed({end}), b.integers({axis}), b.integers({step})});
  }
  std::string told(ValueId value) const { return to_string(public_shape(b.type(value).dims())); }
  Dim dim(ValueId value, int64_t axis) const { return b.type(value).dim(axis); }

  const Dim batch = Dim::symbol("b");
  const Dim length = Dim::symbol("n");
  const Dim past = Dim::symbol("p");
  Builder b;
  ValueId x = b.input("x", floats({batch, length, 8}));
};

TEST_F(ShapeRules, ReshapeKeepsAxesThroughShapeArithmetic) {
  const ValueId heads = b.op("Reshape", {x, list({size(x, 0), size(x, 1), b.integers({-1, 4})})});
  EXPECT_EQ(told(heads), "[b, n, 2, 4]");
  const ValueId rows = b.op("Reshape", {heads, b.integers({-1, 8})});
  EXPECT_EQ(told(b.op("Reshape", {rows, b.op("Shape", {x})})), "[b, n, 8]");
  EXPECT_EQ(told(b.op("Reshape", {x, list({b.op("Shape", {x}, {{"end", -2}}), b.integers({-1, 2})})})), "[b, 4*n, 2]");
  EXPECT_EQ(told(b.op("Flatten", {x}, {{"axis", -1}})), "[b*n, 8]");
  EXPECT_EQ(b.type(b.op("Size", {x})).contents, Shape{batch * length * 8});
}

TEST_F(ShapeRules, ReshapeCancelsSumsAndNamesEqualQuotientsAlike) {
  const ValueId cache = b.input("cache", floats({batch, past + length, 8}));
  EXPECT_EQ(told(b.op("Reshape", {cache, computed({batch, past + length, -1, 4})})), "[b, n + p, 2, 4]");
  EXPECT_EQ(dim(b.op("Reshape", {x, b.integers({-1, 3})}), 0), dim(b.op("Reshape", {x, b.integers({3, -1})}), 1));
}

TEST_F(ShapeRules, ReshapeDoubtsAnEntryThatMayBeZeroOrNegative) {
  EXPECT_EQ(told(b.op("Reshape", {x, computed({batch, length - 1, 4})})), "[b, ?, 4]");
  EXPECT_EQ(told(b.op("Reshape", {x, computed({batch, past, 8})})), "[b, ?, 8]");
  EXPECT_EQ(told(b.op("Reshape", {x, computed({batch, past, 8})}, {{"allowzero", 1}})), "[b, p, 8]");
  EXPECT_EQ(told(b.op("Reshape", {x, computed({past + 1, Dim::unknown(), 0})})), "[p + 1, ?, 8]");
  EXPECT_EQ(told(b.op("Reshape", {x, computed({Dim::unknown(), 2})})), "[4*b*n, 2]");
}

TEST_F(ShapeRules, SliceTakesFarBoundsAndSymbols) {
  EXPECT_EQ(told(slice(x, 0, kMost, 1)), "[b, n, 8]");
  EXPECT_EQ(told(slice(x, kLeast, length, 1)), "[b, n, 8]");
  EXPECT_EQ(told(slice(x, -1, kLeast, 1, -1)), "[b, n, 8]");
  EXPECT_EQ(told(slice(x, kMost, kLeast, 2, kLeast)), "[b, n, 1]");
  EXPECT_EQ(dim(slice(x, 1, kMost, 1), 1), dim(slice(x, 0, -1, 1), 1));
  EXPECT_EQ(dim(slice(x, 0, length, 2), 2), minimum(length, 8));
  EXPECT_EQ(told(slice(b.input("cache", floats({past + length})), past, kMost, 0)), "[n]");
  EXPECT_EQ(b.type(slice(b.op("Shape", {x}), -2, kLeast, 0, -1)).contents, (Shape{length, batch}));
}

TEST_F(ShapeRules, SizesFollowFromComputedLists) {
  const auto scalar = [&](const Dim& value) { return b.op("Squeeze", {computed({value})}); };
  EXPECT_EQ(told(b.op("Range", {scalar(past), scalar(past + length), scalar(1)})), "[n]");
  EXPECT_EQ(told(b.op("Expand", {b.op("Flatten", {x}), computed({past, 1, 1})})), "[p, b, 8*n]");
  EXPECT_EQ(told(b.op("Tile", {x, computed({2, 1, past})})), "[2*b, n, 8*p]");
  EXPECT_EQ(told(b.op("Pad", {x, computed({past, -2, 1, 0}), ValueId::kNone, b.integers({1, -1})})),
            "[b, n + p + 1, 6]");
  EXPECT_EQ(told(b.node(*find_operator("Split"), {x}, {{"axis", 2}}, {}, 3)[2]), "[b, n, 2]");
  const ValueId ones = b.op("ConstantOfShape", {b.op("Shape", {b.op("Shape", {x})})},
                            {{"value", Constant::of(Tensor::of<int64_t>({1}, {1}))}});
  EXPECT_EQ(b.type(ones).numbers(), (Integers{1, 1, 1}));
}

TEST_F(ShapeRules, ConcatAddsUpAndPrefersNumbers) {
  const ValueId cache = b.input("past", floats({1, past, 8}));
  EXPECT_EQ(told(b.op("Concat", {x, b.input("none", floats({0})), cache}, {{"axis", 1}})), "[1, n + p, 8]");
}

TEST_F(ShapeRules, ASizeThatDependsOnDataStaysUnknown) {
  const ValueId boxes = b.input("boxes", floats({1, 4, 4}));
  const ValueId kept = b.op("NonMaxSuppression", {boxes, b.input("scores", floats({1, 1, 4})), b.integers({2})});
  EXPECT_EQ(told(kept), "[?, 3]");
  const ValueId offsets = b.constant(Constant::of(Tensor::of<int64_t>({2, 3}, {0, 0, 0, 1, 1, 1})));
  EXPECT_EQ(told(b.op("Add", {kept, offsets})), "[2, 3]");
  EXPECT_EQ(told(b.op("NonZero", {x})), "[3, ?]");
  EXPECT_FALSE(b.type(b.op("Squeeze", {x})).shape);
}

TEST_F(ShapeRules, KeepWhatTheyCanOfAValueWithNoShape) {
  b.set_origin(std::make_shared<const Origin>());
  const ValueId any = b.input("any", {DType::kFloat32});
  EXPECT_EQ(told(b.op("Reshape", {any, b.integers({0, -1, 4})})), "[?, ?, 4]");
  EXPECT_EQ(told(b.op("Concat", {any, x}, {{"axis", 1}})), "[b, ?, 8]");
  EXPECT_EQ(told(b.op("Slice", {x, b.op("Shape", {any}), b.integers({1}), b.integers({1})})), "[b, ?, 8]");
  EXPECT_EQ(to_string(b.type(b.op("ConstantOfShape", {b.op("Shape", {any})}))), "float32[...]");
}

TEST_F(ShapeRules, RefuseWhatCannotBe) {
  const ValueId y = b.input("y", floats({2, 3}));
  EXPECT_ERROR(b.op("Reshape", {y, b.integers({-1, 4})}), "cannot give float32[2, 3] the shape [-1, 4]");
  EXPECT_ERROR(b.op("Reshape", {y, b.integers({-1, -1})}), "more than one -1");
  EXPECT_ERROR(b.op("Reshape", {y, b.integers({-2, -3})}), "the size -2 is negative");
  EXPECT_ERROR(slice(y, 0, 1, 0, 0), "a step is zero");
  EXPECT_ERROR(b.op("Unsqueeze", {y, b.integers({1, -3})}), "repeat");
  EXPECT_ERROR(b.op("Tile", {y, b.integers({kMost, 1})}), "does not fit in 64 bits");
  EXPECT_ERROR(b.op("Pad", {y, b.integers({kLeast, 0, kMost, 0})}), "too large");
  EXPECT_ERROR(b.op("Pad", {y, b.integers({-2, 0, 1, 0})}, {{"mode", "edge"}}), "nothing to repeat");
  EXPECT_ERROR(b.op("Split", {y, b.integers({1, 2})}), "the size of the split axis");
  EXPECT_ERROR(b.op("TopK", {y, b.integers({4})}), "the top 4 of 3");
  EXPECT_ERROR(
      b.op("Range", {b.scalar(0, DType::kFloat32), b.scalar(1, DType::kFloat32), b.scalar(0, DType::kFloat32)}),
      "never cover");
}

}  // namespace
}  // namespace burnish
