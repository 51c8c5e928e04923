#include <cmath>

#include "runtime/cpu/kernels.h"
#include "runtime/cpu/operands.h"

namespace burnish::cpu {
namespace {

using ops::PoolMode;

class Pool : public Kernel {
 public:
  Pool(const Routines& routines, PoolMode mode) : routines_(routines), mode_(mode) {}

  void run(const KernelCall& call) const override {
    const TensorView& output = call.outputs[0];
    const int64_t width = output.shape[1];
    const Sequences sequences(call.inputs[2], output.shape[0], row_count(call.inputs[0]));
    call.pool.parallel_for(output.shape[0], [&](int64_t sequence, int) {
      const int64_t start = sequences.start(sequence);
      pool(floats(call.inputs[0]) + start * width,
           {floats(call.inputs[1]) + start, static_cast<size_t>(sequences.length(sequence))},
           {floats(output) + sequence * width, static_cast<size_t>(width)});
    });
  }

 private:
  void pool(const float* rows, std::span<const float> weights, std::span<float> result) const {
    std::ranges::fill(result, mode_ == PoolMode::kMax ? ops::kMaxPoolFloor : 0);
    float total = 0;
    for (size_t step = 0; step < weights.size(); ++step) {
      const size_t token = mode_ == PoolMode::kLast ? weights.size() - 1 - step : step;
      if (weights[token] == 0) continue;
      const float* row = rows + token * result.size();
      if (mode_ == PoolMode::kFirst || mode_ == PoolMode::kLast) {
        std::copy_n(row, result.size(), result.begin());
        return;
      }
      if (mode_ == PoolMode::kMax) {
        for (size_t i = 0; i < result.size(); ++i)
          result[i] = std::isnan(row[i]) ? row[i] : std::max(result[i], row[i]);
      } else {
        routines_.add_scaled(row, weights[token], result.data(), std::ssize(result));
        total += weights[token];
      }
    }
    if (mode_ == PoolMode::kMax) return;
    total = std::max(total, ops::kLeastPoolWeight);
    const float divisor = mode_ == PoolMode::kMeanSqrt ? std::sqrt(total) : total;
    for (float& sum : result) sum /= divisor;
  }

  const Routines& routines_;
  PoolMode mode_;
};

}  // namespace

std::unique_ptr<Kernel> make_pool(const Routines& routines, PoolMode mode) {
  return std::make_unique<Pool>(routines, mode);
}

}  // namespace burnish::cpu
