#include "models/distance_bias.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "ir/ops/attention.h"

namespace burnish::models {
namespace {

// In float32, as in transformers, since some distances fall exactly on a boundary.
int64_t bucket_of(int64_t distance, const DistanceBuckets& buckets) {
  if (distance > 0 && !buckets.both_ways) return 0;
  const int64_t per_side = buckets.both_ways ? buckets.count / 2 : buckets.count;
  const int64_t exact = per_side / 2;
  const int64_t side = distance > 0 ? per_side : 0;
  const int64_t length = std::abs(distance);
  if (length < exact) return side + length;
  const float share = std::log(static_cast<float>(length) / static_cast<float>(exact)) /
                      static_cast<float>(std::log(static_cast<double>(buckets.reach) / static_cast<double>(exact)));
  return side + std::min(exact + static_cast<int64_t>(share * static_cast<float>(per_side - exact)), per_side - 1);
}

}  // namespace

Weight distance_bias(const Module& table, int64_t heads, const DistanceBuckets& buckets) {
  const Weight weight = table["weight"].stored({buckets.count, heads});
  const Tensor by_bucket = weight.constant->materialize();
  std::vector<float> by_distance;
  for (int64_t head = 0; head < heads; ++head) {
    for (int64_t distance = -buckets.reach; distance <= buckets.reach; ++distance) {
      by_distance.push_back(by_bucket.elements<float>()[bucket_of(distance, buckets) * heads + head]);
    }
  }
  return {weight.stored_name, Constant::of(Tensor::of({heads, 2 * buckets.reach + 1}, by_distance))};
}

ValueId window_bias(Builder& b, int64_t heads, int64_t window) {
  const int64_t columns = 2 * window + 1;
  std::vector<float> bias(heads * columns);
  for (int64_t head = 0; head < heads; ++head) bias[head * columns] = bias[(head + 1) * columns - 1] = ops::kHidingBias;
  return b.constant(Constant::of(Tensor::of<float>({heads, columns}, bias)), "window");
}

}  // namespace burnish::models
