// The kernel that only hands its operands on.
#include "runtime/cpu/kernels.h"

namespace burnish::cpu {
namespace {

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

std::unique_ptr<Kernel> make_reference(const Operator& definition, Attributes attributes) {
  return std::make_unique<Reference>(definition, std::move(attributes));
}

}  // namespace burnish::cpu
