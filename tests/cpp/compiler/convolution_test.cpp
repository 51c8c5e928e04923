#include <limits>

#include "compiler/cpu_kernels.h"
#include "compiler/engine_check.h"
#include "compiler/image/lowering.h"
#include "compiler/image/ops.h"
#include "compiler/planner.h"

namespace burnish {
namespace {

class ImageKernels : public ::testing::TestWithParam<Isa> {
 protected:
  RandomGraph random;

  int64_t one_of(const Integers& choices) { return choices[random.between(0, std::ssize(choices) - 1)]; }

  Integers several(int64_t count, int64_t least, int64_t most) {
    Integers values(count);
    for (int64_t& value : values) value = random.between(least, most);
    return values;
  }

  Attributes random_window(const Integers& sizes) {
    const int64_t rank = std::ssize(sizes);
    Attributes attributes = {{"kernel_shape", sizes}, {"strides", several(rank, 1, 3)}};
    if (random.between(0, 1) == 0) attributes.set("dilations", several(rank, 1, 2));
    const int64_t padding = random.between(0, 5);
    if (padding < 2) attributes.set("auto_pad", padding == 0 ? "SAME_UPPER" : "SAME_LOWER");
    if (padding > 2) attributes.set("pads", several(2 * rank, 0, 3));
    return attributes;
  }

  static ValueId image(Builder& b, const std::string& name, int64_t channels, int64_t rank = 2) {
    Shape shape = {kBatch, channels, Dim::symbol(name + " width")};
    if (rank == 2) shape.push_back(Dim::symbol(name + " height"));
    return b.input(name, {DType::kFloat32, shape});
  }

  static Extents extents(Integers first, const Integers& rest) {
    first.insert(first.end(), rest.begin(), rest.end());
    return Extents(first);
  }

  static ValueId convolve(RandomGraph& b, ValueId x, int64_t outputs, int64_t size, int64_t stride = 1) {
    const int64_t inputs = b.type(x).fixed(1);
    const ValueId weights =
        b.weight({outputs, inputs, size, size}, 1 / std::sqrt(static_cast<float>(inputs * size * size)));
    return b.op("Conv", {x, weights, b.weight({outputs})},
                {{"pads", Integers(4, size / 2)}, {"strides", Integers{stride, stride}}});
  }
};

INSTANTIATE_TEST_SUITE_P(EveryIsa, ImageKernels, ::testing::ValuesIn(supported_isas()),
                         [](const auto& info) { return to_string(info.param); });

TEST_P(ImageKernels, ConvolutionsOfRandomGeometry) {
  for (int trial = 0; trial < 120; ++trial) {
    const int64_t rank = random.between(1, 2);
    const bool transposed = trial % 3 == 0;
    const bool depthwise = trial % 5 == 0;
    const int64_t groups = depthwise ? one_of({1, 5, 32, 70}) : one_of({1, 1, 1, 2, 3});
    const int64_t inputs = depthwise ? 1 : one_of({1, 3, 8, 17, 32});
    const int64_t outputs = depthwise ? 1 : one_of({1, 2, 7, 16, 32, 48, 70});
    const Integers sizes = several(rank, 1, rank == 1 ? 5 : 3);
    Attributes attributes = random_window(sizes);
    attributes.set("group", groups);
    if (transposed) attributes.set("output_padding", several(rank, 0, 1));

    RandomGraph b;
    std::vector<Tensor> tensors = {random.floats(
        extents({random.between(1, 2), groups * inputs}, rank == 1 ? several(1, 9, 300) : several(2, 7, 11)))};
    const ValueId x = image(b, "x", groups * inputs, rank);
    const Extents shape =
        extents(transposed ? Integers{groups * inputs, outputs} : Integers{groups * outputs, inputs}, sizes);
    if (trial % 7 == 0) tensors.push_back(random.floats(shape));
    const ValueId weights = trial % 7 == 0 ? b.input("weights", type_of(tensors[1])) : b.weight(shape);
    const ValueId bias = trial % 2 == 0 ? b.weight({groups * outputs}) : ValueId::kNone;
    b.output("y", b.op(transposed ? "ConvTranspose" : "Conv", {x, weights, bias}, attributes));
    const Graph graph = b.finish();
    SCOPED_TRACE(to_string(graph));
    Engine engine(graph, GetParam());
    engine.expect_right(tensors);
    EXPECT_EQ(engine.count_steps(tensors, transposed ? "ImageConvTranspose" : "ImageConv"), 1);
  }
}

TEST_P(ImageKernels, ConvolutionsDeeperThanAChunkApplyTheirEpilogueOnce) {
  for (const auto [inputs, outputs, size] : {std::array{700, 80, 1}, {700, 1, 1}, {16, 20, 9}, {3, 64, 7}}) {
    RandomGraph b;
    const ValueId x = image(b, "x", inputs);
    b.output("y", b.op("Relu", {b.op("Add", {convolve(b, x, outputs, size), convolve(b, x, outputs, 1)})}));
    Engine engine(b.finish(), GetParam());
    for (const int64_t side : {0, 1, 5, 17}) engine.expect_right({random.floats({1, inputs, side, side})});
  }
}

TEST_P(ImageKernels, EachActivationFusesOnEitherSideOfAResidual) {
  for (const char* name : {"Relu", "Clip", "LeakyRelu", "HardSwish", "Gelu", "Silu", "Sigmoid", "Tanh"}) {
    for (const int64_t channels : {5, 32}) {
      RandomGraph b;
      const ValueId x = convolve(b, image(b, "x", 2), channels, 1);
      const auto activate = [&](ValueId value) {
        if (name != std::string("Clip")) return b.op(name, {value});
        return b.op(name, {value, b.scalar(-0.5, DType::kFloat32), b.scalar(1, DType::kFloat32)});
      };
      b.output("before", b.op("Add", {x, activate(convolve(b, x, channels, 1))}));
      b.output("after", activate(b.op("Add", {convolve(b, x, channels, 3), x})));
      const Graph graph = b.finish();
      const std::vector inputs = {random.floats({1, 2, 9, 8})};
      for (const bool fuse : {true, false}) {
        Engine engine(graph, GetParam(), fuse);
        engine.expect_right(inputs);
        EXPECT_EQ(engine.choose(inputs).plan.steps.size(), fuse ? 6 : 10) << name;
      }
    }
  }
}

TEST_P(ImageKernels, ANaNSurvivesReluAndMaxPool) {
  RandomGraph b;
  const ValueId rectified = b.op("Relu", {convolve(b, image(b, "x", 1), 16, 1)});
  b.output("y", b.op("MaxPool", {rectified}, {{"kernel_shape", Integers{1, 3}}}));
  const Tensor x = Tensor::of<float>({1, 1, 1, 3}, {1, std::numeric_limits<float>::quiet_NaN(), 2});
  for (const double value : values_of(Engine(b.finish(), GetParam()).run({x})[0])) EXPECT_TRUE(std::isnan(value));
}

TEST_P(ImageKernels, BothWinogradMethodsOnRaggedImagesAndChannels) {
  ThreadPool pool(3);
  for (int trial = 0; trial < 8; ++trial) {
    RandomGraph b;
    const int64_t inputs = one_of({16, 19, 32});
    const int64_t outputs = one_of({16, 21, 80});
    const ValueId x = image(b, "x", inputs);
    const Attributes padding = {{"pads", several(4, 0, 4)}};
    const auto layer = [&] {
      return b.op("Conv", {x, b.weight({outputs, inputs, 3, 3}), b.weight({outputs})}, padding);
    };
    b.output("y", b.op(trial % 2 == 0 ? "Relu" : "LeakyRelu", {b.op("Add", {layer(), layer()})}));
    const Graph graph = b.finish();
    const std::vector tensors = {random.floats(extents({random.between(1, 2), inputs}, several(2, 3, 18)))};
    const std::vector<TensorView> views(tensors.begin(), tensors.end());
    const std::vector<Tensor> expected = evaluate(graph, tensors);
    std::vector<double> previous;
    using enum cpu::ConvolutionMethod;
    for (const auto method : {kDirect, kWinograd2, kWinograd4}) {
      Graph lowered = lower_images(graph, GetParam(), true);
      for (Node& node : lowered.body.nodes) {
        if (image_ops::is_convolution(node)) node.attributes.set("method", static_cast<int64_t>(method));
      }
      const Plan plan = make_plan(
          lowered, [&](const Graph& whole, const Node& node) { return make_cpu_kernel(whole, node, GetParam()); });
      const std::vector<Tensor> actual = Context().run(plan, views, 0, pool, nullptr);
      EXPECT_TRUE(matches(actual, expected, 1e-5)) << to_string(lowered);
      EXPECT_NE(values_of(actual[0]), previous) << "each method rounds in its own way";
      previous = values_of(actual[0]);
    }
  }
}

TEST_P(ImageKernels, PoolsOfRandomGeometry) {
  for (int trial = 0; trial < 40; ++trial) {
    RandomGraph b;
    const int64_t rank = random.between(1, 2);
    const int64_t channels = one_of({1, 3, 16, 70, 140});
    const ValueId x = image(b, "x", channels, rank);
    Attributes attributes = random_window(several(rank, 1, 4));
    attributes.set("ceil_mode", trial % 2);
    b.output("maximum", b.op("MaxPool", {x}, attributes));
    attributes.set("count_include_pad", trial / 2 % 2);
    if (trial % 4 == 3) attributes.erase("dilations");  // The three together are refused.
    b.output("average", b.op("AveragePool", {x}, attributes));
    b.output("global maximum", b.op("GlobalMaxPool", {x}));
    b.output("global average", b.op("GlobalAveragePool", {x}));
    const Graph graph = b.finish();
    SCOPED_TRACE(to_string(graph));
    const std::vector inputs = {random.floats(extents({2, channels}, several(rank, 7, rank == 1 ? 300 : 12)))};
    Engine engine(graph, GetParam());
    engine.expect_right(inputs);
    EXPECT_EQ(engine.count_steps(inputs, "ImagePool"), 4);
  }
}

TEST_P(ImageKernels, ResizeInEachModeAndBothLayouts) {
  for (const char* mode : {"nearest", "linear", "cubic"}) {
    for (const char* mapping : {"half_pixel", "align_corners", "asymmetric", "tf_crop_and_resize"}) {
      RandomGraph b;
      const ValueId x = image(b, "x", 3);
      const Attributes attributes = {{"mode", mode},
                                     {"coordinate_transformation_mode", mapping},
                                     {"antialias", random.between(0, 1)},
                                     {"extrapolation_value", 2.0F}};
      const ValueId roi = b.constant(Constant::of(Tensor::of<float>({8}, {0, 0, 0.1F, -0.2F, 1, 1, 1.2F, 0.9F})));
      const ValueId scales = b.constant(Constant::of(Tensor::of<float>({4}, {1, 1, 2, 0.6F})));
      b.output("first", b.op("Resize", {x, roi, ValueId::kNone, b.integers({2, 4, 5, 13})}, attributes));
      b.output("last", b.op("Resize", {convolve(b, x, 21, 1), roi, scales}, attributes));
      Engine(b.finish(), GetParam()).expect_right({random.floats({2, 3, 7, 9})});
    }
  }
}

TEST_P(ImageKernels, AResidualNetworkIsTransposedOnlyOnEntry) {
  RandomGraph b;
  ValueId x = b.op("Relu", {convolve(b, image(b, "x", 3), 16, 7, 2)});
  x = b.op("MaxPool", {x}, {{"kernel_shape", Integers{3, 3}}, {"pads", Integers(4, 1)}, {"strides", Integers{2, 2}}});
  for (const int64_t stride : {1, 2}) {
    const ValueId branch = convolve(b, b.op("Relu", {convolve(b, x, 16, 3, stride)}), 32, 3);
    x = b.op("Relu", {b.op("Add", {branch, convolve(b, x, 32, 1, stride)})});
  }
  b.output("y", b.op("Flatten", {b.op("ReduceMean", {x, b.integers({-1, -2})})}));
  Engine engine(b.finish(), GetParam());
  const std::vector inputs = {random.floats({2, 3, 45, 38})};
  engine.expect_right(inputs);
  std::vector<std::string> labels;
  for (const Plan::Step& step : engine.choose(inputs).plan.steps) {
    if (!step.label.empty()) labels.push_back(step.label);
  }
  EXPECT_EQ(join(labels, " "),
            "Transpose ImageConv ImagePool ImageConv ImageConv ImageConv ImageConv ImageConv ImageConv ImagePool");
}

}  // namespace
}  // namespace burnish
