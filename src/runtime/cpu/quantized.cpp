#include "runtime/cpu/quantized.h"

#include <array>
#include <cmath>

#include "runtime/cpu/operands.h"
#include "runtime/cpu/parallel_work.h"

namespace burnish::cpu {
namespace {

class DynamicQuantize : public Kernel {
 public:
  DynamicQuantize(const QuantizedRoutines& routines, const Operator& definition)
      : routines_(routines), definition_(definition) {}

  int64_t scratch_bytes() const override { return sizeof(Bounds); }

  void run(const KernelCall& call) const override {
    const Bounds bounds = bounds_of(call);
    // The two ends have the same scale and zero point as the whole.
    std::array ends = {bounds.least, bounds.most};
    std::array<uint8_t, 2> unused{};
    const std::array inputs = {TensorView{DType::kFloat32, {2}, ends.data()}};
    const std::array outputs = {TensorView{DType::kUint8, {2}, unused.data()}, call.outputs[1], call.outputs[2]};
    definition_.reference({definition_.attributes, inputs, outputs});
    const float scale = *floats(call.outputs[1]);
    if (!bounds.finite || !std::isnormal(scale)) {
      return definition_.reference({definition_.attributes, call.inputs, call.outputs});
    }
    const uint8_t zero_point = *static_cast<const uint8_t*>(call.outputs[2].data);
    parallel_work(call.pool, call.inputs[0].count(), 2, [&](int64_t first, int64_t end, int /*thread*/) {
      routines_.quantize(floats(call.inputs[0]) + first, scale, zero_point, end - first,
                         static_cast<uint8_t*>(call.outputs[0].data) + first);
    });
  }

 private:
  Bounds bounds_of(const KernelCall& call) const {
    const auto of_thread = [&](int thread) -> Bounds& { return *reinterpret_cast<Bounds*>(call.scratch_of(thread)); };
    const auto extend = [](Bounds& all, const Bounds& more) {
      all = {std::min(all.least, more.least), std::max(all.most, more.most), all.finite && more.finite};
    };
    for (int thread = 0; thread < call.pool.size(); ++thread) of_thread(thread) = {};
    parallel_work(call.pool, call.inputs[0].count(), 1, [&](int64_t first, int64_t end, int thread) {
      extend(of_thread(thread), routines_.bounds_of(floats(call.inputs[0]) + first, end - first));
    });
    for (int thread = 1; thread < call.pool.size(); ++thread) extend(of_thread(0), of_thread(thread));
    return of_thread(0);
  }

  const QuantizedRoutines& routines_;
  const Operator& definition_;
};

}  // namespace

std::unique_ptr<Kernel> make_dynamic_quantize(Isa isa, const Operator& definition) {
  return std::make_unique<DynamicQuantize>(quantized_routines_for(isa), definition);
}

}  // namespace burnish::cpu
