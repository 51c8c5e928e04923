#pragma once

// Compares the GPU engine with the reference evaluator. BURNISH_TEST_DEVICE names the device, which must then be here;
// without it the tests use OpenCL, and skip where there is none.
#include "base/environment.h"
#include "compiler/engine_check.h"
#include "passes/widen_floats.h"
#include "runners/gpu_engine.h"
#include "support/errors.h"

namespace burnish {

constexpr ValueId kNone = ValueId::kNone;

/// A random graph in one floating type, with the inputs of one call.
class Specimen : public RandomGraph {
 public:
  explicit Specimen(DType dtype = DType::kFloat32) : dtype(dtype) {}

  /// An input whose first `open` axes may have any size.
  ValueId given(const Tensor& tensor, int open = 0) {
    Shape shape = shape_of(tensor.shape);
    for (int axis = 0; axis < open; ++axis) shape[axis] = Dim::symbol(text("size_{}_{}", axis, tensor.shape[axis]));
    inputs.push_back({text("input_{}", inputs.size()), tensor});
    return input(inputs.back().name, {tensor.dtype, shape});
  }

  ValueId values(const Extents& shape, int open = 0, float deviation = 1, float mean = 0) {
    return given(Tensor::cast_of(floats(shape, deviation, mean), dtype), open);
  }

  ValueId weights(const Extents& shape, float deviation = 1, float mean = 0) {
    return constant(Constant::of(Tensor::cast_of(floats(shape, deviation, mean), dtype)));
  }

  ValueId dense(ValueId x, int64_t width, bool biased = true) {
    const int64_t depth = type(x).fixed(-1);
    const ValueId matrix = weights({width, depth}, 1 / std::sqrt(static_cast<float>(depth)));
    return op("Linear", {x, matrix, biased ? weights({width}, 0.3F) : kNone});
  }

  ValueId normalized(ValueId x) {
    const int64_t width = type(x).fixed(-1);
    return op("LayerNorm", {x, weights({width}, 0.2F, 1), weights({width}, 0.2F)});
  }

  /// `shape` is the weights' as the operator takes them.
  ValueId convolved(ValueId x, const Extents& shape, const Attributes& attributes = {},
                    std::string_view name = "Conv") {
    const int64_t groups = attributes.find("group") != nullptr ? attributes.integer("group") : 1;
    const ValueId filters = weights(shape, 1 / std::sqrt(static_cast<float>(shape.count(1, shape.rank()))));
    return op(name, {x, filters, weights({name == "Conv" ? shape[0] : shape[1] * groups}, 0.3F)}, attributes);
  }

  void gives(const Values& results) {
    for (const ValueId result : results) output(text("output_{}", graph().output_names.size()), result);
  }

  DType dtype;
  std::vector<NamedTensor> inputs;
};

class OnDevice {
 public:
  OnDevice(Specimen& specimen, gpu::Device& device)
      : inputs(specimen.inputs),
        graph_(specimen.finish()),
        // A few dozen roundings of fp32, or a few of fp16, relative to an output's largest value.
        tolerance_(specimen.dtype == DType::kFloat16 ? 3e-3 : 1e-5),
        engine_(open_gpu_engine(graph_, device, "device", {})) {}

  const EngineRunner& engine() const { return *engine_; }

  /// On the first call of these shapes, which walks the plan, and on the second, which replays it. A kernel that fails
  /// its check would be replaced with a warning, so there may be none.
  void expect_right(double more_tolerance = 1) const {
    std::vector<Tensor> tensors(inputs.size());
    std::ranges::transform(inputs, tensors.begin(), &NamedTensor::tensor);
    expect_results(evaluate(widen_floats(graph_), tensors), 2, more_tolerance);
  }

  /// The same for each variant of each kernel that has `word` in its name. Returns how many there were.
  int expect_variants_right(std::string_view word = "") const {
    std::vector<Tensor> tensors(inputs.size());
    std::ranges::transform(inputs, tensors.begin(), &NamedTensor::tensor);
    const std::vector<Tensor> expected = evaluate(widen_floats(graph_), tensors);
    int count = 0;
    for (const auto& [key, choice] : engine_->tuning().survey([&] { expect_results(expected, 1, 1); })) {
      for (const std::string& variant : choice.variants) {
        if (!variant.contains(word)) continue;
        SCOPED_TRACE(text("{} as {}", key, variant));
        engine_->tuning().set_winner(key, variant);
        expect_results(expected, 1, 1);
        ++count;
      }
    }
    return count;
  }

  /// How often one call runs each operator.
  std::map<std::string, int64_t> steps() const {
    Profile profile;
    engine_->run(inputs, {}, {.profile = &profile});
    std::map<std::string, int64_t> counts;
    for (const auto& [name, entry] : profile.operators) counts[name] = entry.calls;
    return counts;
  }

  std::vector<NamedTensor> inputs;

 private:
  void expect_results(const std::vector<Tensor>& expected, int calls, double more_tolerance) const {
    testing::internal::CaptureStderr();
    try {
      for (int call = 0; call < calls; ++call) {
        EXPECT_TRUE(matches(engine_->run(inputs), expected, tolerance_ * more_tolerance)) << "on call " << call;
      }
    } catch (const Error& error) {
      ADD_FAILURE() << error.what();
    }
    EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  }

  Graph graph_;
  double tolerance_;
  std::unique_ptr<EngineRunner> engine_;
};

class GpuTest : public testing::Test {
 protected:
  void SetUp() override {
    const std::string named = environment_variable("BURNISH_TEST_DEVICE");
    try {
      device = &gpu::open_device(gpu::parse_device(named.empty() ? "opencl" : named).value());
    } catch (const Error& error) {
      if (named.empty()) GTEST_SKIP() << error.what();
      FAIL() << error.what();
    }
  }

  /// With no operator left to the CPU.
  void expect_right(Specimen& specimen, double more_tolerance = 1) {
    const OnDevice model(specimen, *device);
    EXPECT_EQ(model.engine().warning(), "");
    model.expect_right(more_tolerance);
  }

  gpu::Device* device = nullptr;
};

/// In each of the two floating types.
class GpuTypeTest : public GpuTest, public testing::WithParamInterface<DType> {
 protected:
  Specimen s{GetParam()};
};

// NOLINTBEGIN(bugprone-macro-parentheses)
#define IN_BOTH_TYPES(Suite)                                                              \
  using Suite = GpuTypeTest;                                                              \
  INSTANTIATE_TEST_SUITE_P(Gpu, Suite, testing::Values(DType::kFloat32, DType::kFloat16), \
                           [](const auto& each) { return to_string(each.param); })
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace burnish
