// Kernels that only hand their operands on.
#include "runtime/cpu/kernels.h"
#include "runtime/cpu/operands.h"

namespace burnish::cpu {
namespace {

class Activate : public Kernel {
 public:
  Activate(const Routines& routines, Activation activation) : routines_(routines), activation_(activation) {}

  void run(const KernelCall& call) const override {
    parallel_ranges(call.pool, call.outputs[0].count(), 1, [&](int64_t first, int64_t end) {
      routines_.activate(activation_, floats(call.inputs[0]) + first, floats(call.outputs[0]) + first, end - first);
    });
  }

 private:
  const Routines& routines_;
  Activation activation_;
};

class Reference : public Kernel {
 public:
  Reference(const Operator& definition, Attributes attributes)
      : definition_(definition), attributes_(std::move(attributes)) {}

  void run(const KernelCall& call) const override { definition_.reference({attributes_, call.inputs, call.outputs}); }
  bool is_reference() const override { return true; }

 private:
  const Operator& definition_;
  Attributes attributes_;
};

}  // namespace

std::unique_ptr<Kernel> make_activation(const Routines& routines, Activation activation) {
  return std::make_unique<Activate>(routines, activation);
}

std::unique_ptr<Kernel> make_reference(const Operator& definition, Attributes attributes) {
  return std::make_unique<Reference>(definition, std::move(attributes));
}

}  // namespace burnish::cpu
