// The kernels with matrix instructions, on software models of those.
#include "gpu/model_device.h"
#include "gpu/specimens.h"

namespace burnish {
namespace {

struct Form {
  gpu::Target target;
  std::string name;
};

class MatrixModels : public testing::TestWithParam<Form> {
 protected:
  // All variants take minutes.
  int expect_right(void (*add)(Specimen&)) {
    Specimen s(DType::kFloat16);
    add(s);
    const OnDevice model(s, device_);
    const bool all = !environment_variable("BURNISH_TEST_SLOW").empty();
    return model.expect_variants_right(GetParam().name + (all ? "-" : "-64x"));
  }

 private:
  ModelDevice device_{GetParam().target};
};

INSTANTIATE_TEST_SUITE_P(Gpu, MatrixModels,
                         testing::Values(Form{{gpu::Api::kCuda, "sm_80"}, "mma"},
                                         Form{{gpu::Api::kCuda, "sm_90"}, "wgmma"},
                                         Form{{gpu::Api::kHip, "gfx90a"}, "mfma"},
                                         Form{{gpu::Api::kHip, "gfx1100"}, "wmma"}),
                         [](const auto& each) { return each.param.name; });

TEST_P(MatrixModels, Product) {
  EXPECT_GE(expect_right([](Specimen& s) { add_product(s, 70, 200, 68); }), 1);
}
TEST_P(MatrixModels, Attention) {
  EXPECT_GE(expect_right([](Specimen& s) { add_masked_attention(s, 80, 70); }), 1);
}

TEST(FaultyDevice, RunsThePlainFormAndWarnsOnce) {
  ModelDevice device({gpu::Api::kCuda, "sm_80"}, true);
  Specimen s(DType::kFloat16);
  add_product(s, 20, 64, 32);
  const OnDevice model(s, device);
  testing::internal::CaptureStderr();
  model.engine().run(model.inputs);
  const std::string said = testing::internal::GetCapturedStderr();
  EXPECT_TRUE(said.starts_with("warning: on a model of sm_80, the gemm kernel mma-")) << said;
  EXPECT_TRUE(said.contains("so the slower plain form runs: element ")) << said;
  model.expect_right();
}

}  // namespace
}  // namespace burnish
