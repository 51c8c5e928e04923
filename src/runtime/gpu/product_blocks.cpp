#include "runtime/gpu/product_blocks.h"

#include <algorithm>

#include "base/format.h"

namespace burnish::gpu {
namespace {

using enum TileForm;

constexpr bool kUsual = true;

// Small blocks are for few rows, where the time is that of waiting for weights: so they ask for many at once.
// clang-format off
constexpr ProductBlock kBlocks[] = {
    //       teams    tiles  panels, stages
    {kWgmma, 8, 1, 1, 1, 8,  1, 3, kUsual},
    {kWgmma, 4, 1, 1, 1, 4,  1, 6, kUsual},
    {kWgmma, 4, 1, 1, 2, 8,  1, 3},
    {kWgmma, 8, 1, 1, 1, 16, 1, 4},
    {kWgmma, 8, 1, 1, 2, 8,  1, 4},
    {kWgmma, 8, 1, 1, 1, 4,  1, 4},
    {kWgmma, 4, 1, 1, 1, 8,  1, 4},
    {kWgmma, 4, 1, 2, 1, 4,  2, 3},
    {kMma,   2, 2, 1, 4, 4,  1, 3, kUsual},
    {kMma,   2, 2, 1, 2, 2,  1, 4, kUsual},
    {kMma,   1, 1, 4, 2, 2,  2, 6, kUsual},
    {kMma,   2, 2, 1, 4, 2,  1, 4},
    {kMma,   2, 1, 4, 2, 2,  2, 4},
    {kMma,   1, 2, 4, 2, 2,  2, 4},
    {kMma,   1, 1, 8, 2, 2,  4, 3},
    {kMma,   1, 1, 8, 2, 2,  4, 4},
    {kMma,   1, 1, 8, 2, 2,  4, 7},
    {kMma,   1, 1, 4, 2, 1,  4, 4},
    {kMma,   1, 1, 4, 1, 1,  4, 4},
    {kMfma,  2, 2, 1, 4, 2,  1, 2, kUsual},
    {kMfma,  2, 2, 1, 2, 2,  1, 2, kUsual},
    {kMfma,  1, 1, 4, 2, 2,  2, 2, kUsual},
    {kMfma,  1, 1, 4, 1, 1,  4, 2},
    {kWmma,  4, 2, 1, 2, 2,  1, 2, kUsual},
    {kWmma,  2, 2, 1, 2, 2,  1, 2, kUsual},
    {kWmma,  1, 1, 4, 2, 2,  2, 2, kUsual},
    {kWmma,  1, 1, 4, 1, 1,  4, 2},
    {kPlain, 2, 4, 1, 4, 1,  1, 2},
    {kPlain, 2, 4, 1, 2, 1,  1, 2, kUsual},
    {kPlain, 1, 2, 4, 1, 1,  2, 2, kUsual},
};
// clang-format on

}  // namespace

int ProductBlock::shared_bytes() const {
  return std::max(stages * panels * (rows() + columns()) * 128, teams_k * rows() * (columns() + 8) * 4);
}

std::string ProductBlock::name() const {
  return text("{}-{}x{}-t{}k{}p{}s{}", form, rows(), columns(), threads(), teams_k, panels, stages);
}

std::vector<ProductBlock> product_blocks(const Target& target, DType dtype) {
  std::vector<TileForm> forms = dtype == DType::kFloat16 ? target.matrix_forms() : std::vector<TileForm>();
  if (forms.empty()) forms.push_back(kPlain);
  std::vector<ProductBlock> blocks;
  for (ProductBlock block : kBlocks) {
    if (std::ranges::count(forms, block.form) == 0 || block.shared_bytes() > target.shared_bytes()) continue;
    const auto is_outdone_by = [&](const ProductBlock& other) {
      return other.is_usual && other.rows() == block.rows() && other.columns() == block.columns();
    };
    block.is_usual = block.is_usual && std::ranges::none_of(blocks, is_outdone_by);
    blocks.push_back(block);
  }
  if (forms.front() == kPlain) return blocks;
  blocks.push_back(*std::ranges::find_if(kBlocks, [](auto& block) { return block.form == kPlain && block.is_usual; }));
  blocks.back().is_usual = false;
  return blocks;
}

}  // namespace burnish::gpu
