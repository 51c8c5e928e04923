#include <limits>

#include "compiler/engine_check.h"
#include "support/errors.h"

namespace burnish {
namespace {

// Draws nodes of every element size, with axes on both sides of the sizes at which kernels change their ways.
class Movement : public ::testing::TestWithParam<Isa> {
 protected:
  /// `draw` adds a node on a tensor of this shape, which must then have a kernel that agrees with its reference.
  void expect_right(FunctionRef<Values(ValueId, const Extents&)> draw, int least_rank = 1) {
    for (int round = 0; round < 60; ++round) {
      static_cast<Builder&>(b) = Builder();
      const DType dtype =
          std::array{DType::kFloat32, DType::kUint8, DType::kFloat32, DType::kInt16, DType::kInt64}[round % 5];
      const Extents shape = random_shape(b.between(least_rank, 4), round % 6 == 0 ? 100'000 : 2000);
      for (const ValueId result : draw(b.input("x", {dtype, shape_of(shape)}), shape)) {
        b.output(text("y{}", index_of(result)), result);
      }
      const Graph graph = b.finish();
      const std::vector inputs = {random_tensor(shape, round, 0, 250, dtype)};
      Engine engine(graph, GetParam());
      ASSERT_TRUE(matches(engine.run(inputs), evaluate(graph, inputs))) << to_string(graph);
      for (const Plan::Step& step : engine.choose(inputs).plan.steps) {
        if (step.node.is("TopK") && dtype != DType::kFloat32) continue;
        EXPECT_FALSE(step.kernel && step.kernel->is_reference()) << step.label;
      }
    }
  }

  Extents random_shape(int64_t rank, int64_t most) {
    Integers sizes;
    while (std::ssize(sizes) < rank) {
      const bool fills = std::ssize(sizes) == rank - 1 && most > 100;
      sizes.push_back(fills ? b.between(most / 2, most)
                            : b.between(1, std::min<int64_t>(most, b.between(0, 1) == 0 ? 5 : 90)));
      most /= sizes.back();
    }
    return Extents(shuffled(sizes));
  }

  Integers shuffled(Integers values) {
    for (int64_t i = 1; i < std::ssize(values); ++i) std::swap(values[i], values[b.between(0, i)]);
    return values;
  }

  ValueId list(int64_t count, FunctionRef<int64_t(int64_t)> element) {
    Integers values;
    while (std::ssize(values) < count) values.push_back(element(std::ssize(values)));
    return b.integers(values);
  }

  /// Negative ones too.
  ValueId indices(const Extents& shape, int64_t size) {
    const Tensor tensor = b.ids(shape, 2 * size);
    for (int64_t& index : tensor.elements<int64_t>()) index -= size;
    return b.constant(Constant::of(b.between(0, 1) == 0 ? tensor : Tensor::cast_of(tensor, DType::kInt32)));
  }

  RandomGraph b;
};

INSTANTIATE_TEST_SUITE_P(BestIsa, Movement, ::testing::Values(best_isa()));

// Only this kernel differs between instruction sets.
class Transposes : public Movement {};
INSTANTIATE_TEST_SUITE_P(EveryIsa, Transposes, ::testing::ValuesIn(supported_isas()),
                         [](const auto& info) { return to_string(info.param); });

TEST_P(Transposes, InAnyOrder) {
  const auto draw = [&](ValueId x, const Extents& shape) {
    Integers order(shape.rank());
    std::iota(order.begin(), order.end(), 0);
    return Values{b.op("Transpose", {x}, {{"perm", shuffled(order)}}), b.op("Transpose", {x})};
  };
  expect_right(draw, 2);
}

TEST_P(Movement, Slice) {
  expect_right([&](ValueId x, const Extents& shape) {
    const auto each = [&](const auto& element) { return list(shape.rank(), element); };
    Integers signs;
    while (std::ssize(signs) < shape.rank()) signs.push_back(b.between(0, 2) == 0 ? -1 : 1);
    const ValueId starts =
        each([&](int64_t axis) { return signs[axis] * b.between(0, 1) - (signs[axis] < 0 ? 1 : 0); });
    const ValueId ends = each([&](int64_t axis) { return signs[axis] * (shape[axis] + b.between(-1, 2)); });
    const ValueId steps = each([&](int64_t axis) { return signs[axis] * std::max<int64_t>(b.between(-2, 3), 1); });
    return Values{b.op("Slice", {x, starts, ends, ValueId::kNone, steps})};
  });
}

TEST_P(Movement, SplitAndConcat) {
  expect_right([&](ValueId x, const Extents& shape) {
    const int64_t axis = b.between(0, shape.rank() - 1);
    const int64_t cut = b.between(0, shape[axis]);
    Values parts = b.node(*find_operator("Split"), {x, b.integers({cut, 0, shape[axis] - cut})}, {{"axis", axis}});
    parts.push_back(b.op("Concat", {parts[2], parts[1], x, parts[0]}, {{"axis", axis - shape.rank()}}));
    return parts;
  });
}

TEST_P(Movement, ExpandTileAndFill) {
  expect_right([&](ValueId x, const Extents& shape) {
    const int64_t axis = b.between(0, shape.rank());
    const int64_t repeats = shape.count() > 2000 ? 2 : b.between(1, 150);
    const ValueId sizes = list(shape.rank() + 1, [&](int64_t at) { return at == axis ? repeats : 1; });
    const Attributes value = {{"value", Constant::of(random_tensor({1}, 1, 1, 99, b.type(x).dtype))}};
    return Values{b.op("Expand", {b.unsqueeze(x, {axis}), sizes}),
                  b.op("Tile", {x, list(shape.rank(), [&](int64_t) { return b.between(1, 2); })}),
                  b.op("ConstantOfShape", {b.integers({shape.begin(), shape.end()})}, value)};
  });
}

TEST_P(Movement, PadInEveryMode) {
  expect_right([&](ValueId x, const Extents& shape) {
    const std::string mode = std::array{"constant", "constant", "reflect", "edge", "wrap"}[b.between(0, 4)];
    const ValueId pads = list(2 * shape.rank(), [&](int64_t at) {
      return b.between(0, 1) * b.between(shape[at % shape.rank()] > 2 ? -1 : 0, 3);
    });
    const ValueId filler = b.between(0, 1) == 0 ? b.scalar(7, b.type(x).dtype) : ValueId::kNone;
    return Values{b.op("Pad", {x, pads, filler}, {{"mode", mode}})};
  });
}

TEST_P(Movement, GathersAndScatters) {
  expect_right([&](ValueId x, const Extents& shape) {
    const int64_t axis = b.between(0, shape.rank() - 1);
    Extents smaller = shape;
    for (int at = 0; at < shape.rank(); ++at) smaller[at] = b.between((shape[at] + 1) / 2, shape[at]);
    const ValueId rows = b.op("GatherND", {x, indices({3, 1}, shape[0])});
    return Values{b.op("Gather", {x, indices({2, smaller[axis]}, shape[axis])}, {{"axis", axis}}),
                  b.op("GatherElements", {x, indices(smaller, shape[axis])}, {{"axis", axis}}), rows,
                  b.op("ScatterND", {x, indices({3, 1}, shape[0]), rows})};
  });
}

TEST_P(Movement, TrianglesAndBlocks) {
  const auto draw = [&](ValueId x, const Extents& shape) {
    const Attributes blocks = {{"blocksize", 2}, {"mode", b.between(0, 1) == 0 ? "DCR" : "CRD"}};
    const ValueId image =
        b.op("Tile", {b.op("Reshape", {x, b.integers({1, shape[0], -1, shape.back()})}), b.integers({2, 1, 2, 2})});
    const ValueId deep = b.op("SpaceToDepth", {image}, blocks);
    return Values{b.op("Trilu", {x, b.scalar(b.between(-9, 9), DType::kInt64)}, {{"upper", b.between(0, 1)}}), deep,
                  b.op("DepthToSpace", {deep}, blocks)};
  };
  expect_right(draw, 2);
}

TEST_P(Movement, TopK) {
  expect_right([&](ValueId x, const Extents& shape) {
    const int64_t axis = b.between(0, shape.rank() - 1);
    const int64_t count = b.between(1, std::min<int64_t>(shape[axis], b.between(0, 1) == 0 ? 5 : 1000));
    return b.node(*find_operator("TopK"), {x, b.integers({count})}, {{"axis", axis}, {"largest", b.between(0, 1)}});
  });
}

TEST_P(Movement, TopKPutsNanAboveAllAndTheFirstOfEqualsFirst) {
  constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
  const ValueId x = b.input("x", {DType::kFloat32, Shape{kLength}});
  b.output("indices", b.node(*find_operator("TopK"), {x, b.integers({6})})[1]);
  const Graph graph = b.finish();
  const std::vector inputs = {Tensor::of<float>({7}, {-1, -0.0F, -kNan, 0, 2, kNan, -1})};
  const std::vector expected = {Tensor::of<int64_t>({6}, {2, 5, 4, 1, 3, 0})};
  EXPECT_TRUE(matches(Engine(graph).run(inputs), expected));
  EXPECT_TRUE(matches(evaluate(graph, inputs), expected));
}

TEST_P(Movement, IndicesAreChecked) {
  for (const std::string op : {"Gather", "GatherElements", "GatherND", "ScatterElements", "ScatterND"}) {
    RandomGraph g;
    Values operands = {g.weight({3, 1}), g.input("indices", {DType::kInt64, Shape{1, 1}})};
    if (op.starts_with("Scatter")) operands.push_back(g.weight({1, 1}));
    g.output("y", g.op(op, operands));
    const Graph graph = g.finish();
    for (const int64_t index : {int64_t{3}, int64_t{-4}, std::numeric_limits<int64_t>::min()}) {
      const std::vector inputs = {Tensor::of<int64_t>({1, 1}, {index})};
      EXPECT_ERROR(Engine(graph).run(inputs), "out of range for an axis of size 3");
      EXPECT_ERROR(evaluate(graph, inputs), "out of range for an axis of size 3");
    }
  }
}

TEST_P(Movement, SizesThatDependOnDataChangeFromCallToCall) {
  const ValueId x = b.input("x", {DType::kFloat32, Shape{kLength}});
  const ValueId places = b.op("Transpose", {b.op("NonZero", {b.op("Relu", {x})})});
  const ValueId positive = b.op("GatherND", {x, places});
  b.output("sorted", b.op("TopK", {positive, b.op("Shape", {positive})}));
  b.output("unique", b.op("Unique", {b.cast(b.op("Concat", {positive, x}), DType::kInt32)}));
  Engine engine(b.finish());
  EXPECT_TRUE(matches(engine.run({Tensor::of<float>({4}, {1, -2, 3, 0})}),
                      {Tensor::of<float>({2}, {3, 1}), Tensor::of<int32_t>({4}, {-2, 0, 1, 3})}));
  for (const int64_t length : {300, 0, 1, 5000}) engine.expect_right({b.floats({length}, 5)});
  engine.expect_right({b.floats({4}, 1, -99)});
}

}  // namespace
}  // namespace burnish
