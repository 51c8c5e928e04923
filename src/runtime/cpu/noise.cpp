#include "runtime/cpu/noise.h"

#include <random>

#include "runtime/cpu/operands.h"
#include "runtime/cpu/parallel_work.h"

namespace burnish::cpu {
namespace {

class NormalNoise : public Kernel {
 public:
  NormalNoise(NoiseRoutine routine, float mean, float deviation)
      : routine_(routine), mean_(mean), deviation_(deviation) {}

  void run(const KernelCall& call) const override {
    constexpr int64_t kElementCost = 16;
    thread_local std::random_device entropy;
    const uint64_t key = uint64_t{entropy()} << 32 | entropy();
    parallel_work(call.pool, call.outputs[0].count(), kElementCost, [&](int64_t first, int64_t end, int /*thread*/) {
      routine_(key, first, mean_, deviation_, floats(call.outputs[0]) + first, end - first);
    });
  }

 private:
  NoiseRoutine routine_;
  float mean_;
  float deviation_;
};

}  // namespace

std::unique_ptr<Kernel> make_normal_noise(Isa isa, float mean, float deviation) {
  return std::make_unique<NormalNoise>(noise_routine_for(isa), mean, deviation);
}

}  // namespace burnish::cpu
