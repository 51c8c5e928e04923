#include "runtime/passed_caches.h"

#include <algorithm>

#include "base/error.h"
#include "ir/caches.h"

namespace burnish {
namespace {

// [B, heads, length, D] of a longer cache.
Tensor first_positions(const Tensor& cache, int64_t length) {
  const Extents& shape = cache.shape;
  const Tensor result = Tensor::allocate(cache.dtype, {shape[0], shape[1], length, shape[3]});
  const int64_t position_bytes = byte_size(cache.dtype, shape[3]);
  for (int64_t head = 0; head < shape[0] * shape[1]; ++head) {
    std::copy_n(cache.bytes() + head * shape[kCacheAxis] * position_bytes, length * position_bytes,
                result.bytes() + head * length * position_bytes);
  }
  return result;
}

class PassedCaches : public State {
 public:
  PassedCaches(const Runner& runner, Profile* profile, CacheKeeper keeper)
      : runner_(runner), profile_(profile), keeper_(std::move(keeper)), pairs_(cache_pairs(runner.signature())) {
    if (pairs_.empty()) fail("the model has no key-value cache");
    outputs_.push_back(runner.signature().outputs.front().name);
    for (const CachePair& pair : pairs_) outputs_.push_back(pair.present);
  }

  TensorView advance(std::span<const NamedTensor> inputs) override {
    if (inputs.empty() || inputs.front().tensor.shape.rank() == 0) fail("a call's first input must have rows");
    std::vector<NamedTensor> all(inputs.begin(), inputs.end());
    for (size_t index = 0; index < pairs_.size(); ++index) {
      const std::string& name = pairs_[index].past;
      if (find_tensor(inputs, name) != nullptr) continue;
      const Port& port = *std::ranges::find(runner_.signature().inputs, name, &Port::name);
      all.push_back({name, caches_.empty() ? empty_cache(port, inputs.front().tensor.shape[0]) : caches_[index]});
    }
    const std::vector<Tensor> results =
        keeper_.run ? keeper_.run(all, outputs_, profile_) : runner_.run(all, outputs_, {.profile = profile_});
    last_ = last_position(results.front());
    caches_.assign(results.begin() + 1, results.end());
    return last_;
  }

  int64_t length() const override { return caches_.empty() ? 0 : caches_.front().shape[kCacheAxis]; }

  void rewind(int64_t kept) override {
    if (kept <= 0) caches_.clear();
    if (kept >= length()) return;
    for (Tensor& cache : caches_) cache = first_positions(keeper_.readable ? keeper_.readable(cache) : cache, kept);
  }

 private:
  const Runner& runner_;
  Profile* profile_;
  CacheKeeper keeper_;
  std::vector<CachePair> pairs_;
  std::vector<std::string> outputs_;
  std::vector<Tensor> caches_;
  Tensor last_;
};

}  // namespace

Tensor last_position(const Tensor& all) {
  if (all.shape.rank() < 2 || all.shape[1] == 0) fail("the model gave {}, which has no last position", all.shape);
  Extents shape = {all.shape[0]};
  for (int axis = 2; axis < all.shape.rank(); ++axis) shape.push_back(all.shape[axis]);
  const Tensor result = Tensor::allocate(all.dtype, shape);
  const int64_t bytes = byte_size(all.dtype, shape.count(1, shape.rank()));
  for (int64_t row = 0; row < shape[0]; ++row) {
    std::copy_n(all.bytes() + ((row + 1) * all.shape[1] - 1) * bytes, bytes, result.bytes() + row * bytes);
  }
  return result;
}

std::unique_ptr<State> passed_caches(const Runner& runner, const StateOptions& options, CacheKeeper keeper) {
  return std::make_unique<PassedCaches>(runner, options.profile, std::move(keeper));
}

}  // namespace burnish
