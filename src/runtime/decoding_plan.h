#pragma once

#include <vector>

#include "runtime/cache_store.h"
#include "runtime/plan.h"

namespace burnish {

/// Where a decoder's caches are among its inputs, and how they are stored.
struct CacheInputs {
  std::vector<size_t> positions;
  std::vector<CacheStore::Cache> caches;
  /// The axis of an input that counts a call's new positions.
  size_t counting_input = 0;
  int counting_axis = 0;
};

/// A decoder's plan that extends its caches in place, and gives its first output at the last position: [B, 1, ...].
/// Each past input has its own shape but a CacheStore's memory. After the graph's inputs comes that store's room.
struct DecodingPlan {
  Plan plan;
  CacheInputs inputs;
};

}  // namespace burnish
