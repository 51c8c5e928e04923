// Every kernel, through the vendors' compilers. These need no GPU, and run with BURNISH_TEST_SLOW.
#include <regex>

#include "compiler/gpu/compiled_graph.h"
#include "gpu/specimens.h"

namespace burnish {
namespace {

// Of the specimens, all variants of the first two kinds, and what is usual for the others.
std::vector<gpu::Source> every_kernel(const gpu::Target& target) {
  std::vector<gpu::Source> sources;
  std::set<std::string> seen;
  const auto collect = [&](DType dtype, bool all_variants, void (*add)(Specimen&)) {
    Specimen s(dtype);
    add(s);
    std::ranges::copy_if(GpuGraph(s.finish(), target).sources([&](const std::string&) { return all_variants; }),
                         std::back_inserter(sources),
                         [&](const gpu::Source& each) { return seen.insert(each.identity()).second; });
  };
  for (const DType dtype : {DType::kFloat16, DType::kFloat32}) {
    collect(dtype, true, [](Specimen& s) { add_product(s); });
    collect(dtype, true, [](Specimen& s) { add_masked_attention(s); });
    collect(dtype, false, [](Specimen& s) { add_masked_attention(s, 128); });
    collect(dtype, false, [](Specimen& s) { add_biased_attention(s, 64); });
    collect(dtype, false, add_convolution);
  }
  for (const auto add : {add_bert, add_image_block, add_movements, add_folds, add_functions})
    collect(DType::kFloat16, false, add);
  return sources;
}

// The bytes or registers that the compiler's report says were spilled. Fails where it has no such line.
int spills_in(const std::string& log) {
  static const std::regex kSpills(R"((\d+) bytes spill stores|VGPRs Spill: (\d+))");
  std::smatch found;
  if (!std::regex_search(log, found, kSpills)) fail("the compiler reports no use of registers: {}", log);
  return std::stoi(found[found[1].matched ? 1 : 2]);
}

using Compilers = testing::TestWithParam<std::string>;

INSTANTIATE_TEST_SUITE_P(Gpu, Compilers, testing::Values("sm_80", "sm_90", "gfx90a", "gfx942", "gfx1100", "gfx1150"),
                         [](const auto& each) { return each.param; });

TEST_P(Compilers, TakeEveryKernelAndSpillNothingInTheTiledOnes) {
  if (environment_variable("BURNISH_TEST_SLOW").empty()) GTEST_SKIP() << "it takes minutes; `make test-full` runs it";
  const gpu::Target target{GetParam().starts_with("sm") ? gpu::Api::kCuda : gpu::Api::kHip, GetParam()};
  std::set<std::string_view> files;
  for (const gpu::Source& source : every_kernel(target)) {
    SCOPED_TRACE(source.identity());
    const gpu::Compiled compiled = gpu::compile(target, source);
    EXPECT_TRUE(compiled.binary.starts_with("\177ELF"));
    files.insert(source.files.begin(), source.files.end());
    if (std::ranges::count(source.files, "panel") == 0) continue;
    EXPECT_EQ(spills_in(compiled.log), 0) << compiled.log;
    EXPECT_FALSE(compiled.log.contains("Performance Loss")) << compiled.log;
  }
  for (const auto& entry : std::filesystem::directory_iterator(BURNISH_TEST_KERNELS)) {
    const std::string name = entry.path().stem();
    const bool is_for_some =
        name == "common" || name.starts_with("dialect_") || name == "tile_mma" || name == "tile_amd";
    EXPECT_TRUE(is_for_some || files.contains(name)) << "no specimen uses " << name;
  }
}

}  // namespace
}  // namespace burnish
