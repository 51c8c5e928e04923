#pragma once

#include "base/dtype.h"
#include "runtime/gpu/target.h"

namespace burnish::gpu {

/// How kernels/gemm.cl cuts up a product, in the names that it has there.
struct ProductBlock {
  TileForm form;
  int teams_m, teams_n, teams_k;
  int tiles_m, tiles_n;
  int panels, stages;
  /// The others run only where the tuner has chosen them.
  bool is_usual = false;

  int rows() const { return 16 * teams_m * tiles_m; }
  int columns() const { return 16 * teams_n * tiles_n; }
  int threads() const { return team_lanes(form) * teams_m * teams_n * teams_k; }
  int shared_bytes() const;
  std::string name() const;
};

/// Those that suit the target, in the order that a TiledKernel needs.
std::vector<ProductBlock> product_blocks(const Target& target, DType dtype);

}  // namespace burnish::gpu
