#include "workflow/export/stand_in.h"

#include <algorithm>

#include "ir/caches.h"
#include "passes/merge_decoders.h"

namespace burnish {
namespace {

Tensor in_type(const Tensor& tensor, DType dtype) {
  return tensor.dtype == dtype ? tensor : Tensor::cast_of(tensor, dtype);
}

// One, where no input that is given has that size.
int64_t size_in(const Signature& file, std::span<const NamedTensor> inputs, const Dim& size) {
  for (const Port& port : file.inputs) {
    const Tensor* given = find_tensor(inputs, port.name);
    for (int axis = 0; given != nullptr && port.type.shape && axis < port.type.rank(); ++axis) {
      if (port.type.dim(axis) == size) return given->shape[axis];
    }
  }
  return 1;
}

Tensor made_up(const Signature& file, const Port& port, std::span<const NamedTensor> inputs) {
  if (port.name == kUseCacheBranch) {
    bool cached =
        std::ranges::any_of(inputs, [](const NamedTensor& each) { return each.name.starts_with(kPastPrefix); });
    return Tensor::copy_of({DType::kBool, {1}, &cached});
  }
  Extents shape;
  for (const Dim& size : port.type.shape.value_or(Shape()))
    shape.push_back(size.value().value_or(size_in(file, inputs, size)));
  Tensor zeros = Tensor::allocate(port.type.dtype, shape);
  std::fill_n(zeros.bytes(), zeros.size_bytes(), std::byte{0});
  return zeros;
}

class StandIn : public Runner {
 public:
  StandIn(Signature signature, std::unique_ptr<Runner> file)
      : signature_(std::move(signature)), file_(std::move(file)) {}

  std::string runtime() const override { return file_->runtime(); }
  std::string device() const override { return file_->device(); }
  const Signature& signature() const override { return signature_; }

 private:
  std::vector<Tensor> compute(std::span<const NamedTensor> inputs, std::span<const size_t> outputs,
                              const RunOptions& options) const override {
    std::vector<std::string> names;
    names.reserve(outputs.size());
    for (const size_t position : outputs) names.push_back(signature_.outputs[position].name);
    std::vector<Tensor> results = file_->run(inputs_for(file_->signature(), inputs), names, options);
    for (size_t index = 0; index < results.size(); ++index) {
      results[index] = in_type(results[index], signature_.outputs[outputs[index]].type.dtype);
    }
    return results;
  }

  Signature signature_;
  std::unique_ptr<Runner> file_;
};

}  // namespace

std::vector<NamedTensor> inputs_for(const Signature& file, std::span<const NamedTensor> inputs) {
  std::vector<NamedTensor> fitted;
  for (const Port& port : file.inputs) {
    const Tensor* given = find_tensor(inputs, port.name);
    if (given == nullptr && port.optional) continue;
    fitted.push_back({port.name, given != nullptr ? in_type(*given, port.type.dtype) : made_up(file, port, inputs)});
  }
  return fitted;
}

std::unique_ptr<Runner> standing_in_for(Signature signature, std::unique_ptr<Runner> file) {
  return std::make_unique<StandIn>(std::move(signature), std::move(file));
}

}  // namespace burnish
