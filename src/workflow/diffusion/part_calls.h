#pragma once

// From rows of a part's inputs to the calls that it is checked and timed with.
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "pipelines/rows.h"
#include "workflow/diffusion/geometry.h"
#include "workflow/samples/samples.h"

namespace burnish {

/// For each part. Enough to judge a lossy precision by, with a few to spare.
constexpr int64_t kRehearsedCalls = 36;

/// Rows of one part's inputs, of any height and width.
struct Material {
  /// With fewer than `kRehearsedCalls`, each is seen through several windows.
  std::vector<Rows> samples;
  /// Never from the user's prompts.
  std::vector<Rows> public_rows;
};

/// Of the latents or pixels of the part's samples: small, unless it fixes them.
Area sample_area(const std::string& part, const Signature& signature, const Geometry& geometry);

/// The row with its latents or pixels cut or mirrored to that area. Each `view` shows another piece of them.
Rows windowed(Rows row, Area area, int64_t view);

/// Fails on a `workload` size that the part does not take.
Calls calls_of(const std::string& part, const Signature& signature, const Geometry& geometry, const Material& material,
               const DimSizes& workload);

}  // namespace burnish
