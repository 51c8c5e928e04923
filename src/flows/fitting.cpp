#include "flows/fitting.h"

#include <algorithm>
#include <ranges>

#include "ir/caches.h"
#include "passes/edit/decoders.h"
#include "passes/merge_decoders.h"

namespace burnish::flows {
namespace {

Tensor filled(const Extents& shape, int64_t value) { return Tensor::of(shape, std::vector(shape.count(), value)); }

Tensor padded(const Tensor& tokens, int64_t length) {
  Tensor result = Tensor::cast_of(filled({tokens.shape[0], length}, 0), tokens.dtype);
  const int64_t row_bytes = byte_size(tokens.dtype, tokens.shape[1]);
  for (int64_t row = 0; row < tokens.shape[0]; ++row) {
    std::copy_n(tokens.bytes() + row * row_bytes, row_bytes, result.bytes() + byte_size(tokens.dtype, row * length));
  }
  return result;
}

// Padding takes up no position.
Tensor positions_of(const Tensor& mask, int64_t length) {
  std::vector<int64_t> positions;
  for (int64_t row = 0; row < mask.shape[0]; ++row) {
    for (int64_t column = 0, next = 0; column < mask.shape[1]; ++column) {
      const bool real = mask.real_at(row * mask.shape[1] + column) != 0;
      if (column >= mask.shape[1] - length) positions.push_back(real ? next : 0);
      next += real ? 1 : 0;
    }
  }
  return Tensor::of({mask.shape[0], length}, positions);
}

class Fitter {
 public:
  Fitter(const Signature& signature, const Batch& inputs, const Field& renamed) : inputs_(inputs) {
    for (const auto& [first, present] : renamed.members()) first_names_[present.string()] = first;
    for (const Port& port : signature.inputs) {
      if (!port.optional) needed_.push_back(&port);
    }
  }

  std::optional<Tensor> given_for(const Port& port) const {
    const size_t position = std::ranges::find(needed_, &port) - needed_.begin();
    for (const std::string& name : {port.name, first_name(port), text("#{}", position)}) {
      if (const Tensor* found = find_tensor(inputs_, name)) return *found;
    }
    if (!port.optional && needed_.size() == 1 && inputs_.size() == 1) return inputs_.front().tensor;
    return std::nullopt;
  }

  std::optional<Tensor> implied_for(const Port& port) const {
    const std::string name = first_name(port);
    const auto takes_ids = std::ranges::find(needed_, kTokenIds, [&](const Port* each) { return first_name(*each); });
    const std::optional<Tensor> ids = takes_ids == needed_.end() ? std::nullopt : given_for(**takes_ids);
    if (!ids || ids->shape.rank() != 2) return std::nullopt;
    const Tensor* given_mask = find_tensor(inputs_, std::string(kTokenMask));
    Tensor mask = given_mask != nullptr && given_mask->shape.rank() == 2 ? *given_mask : filled(ids->shape, 1);
    if (name == kTokenMask) return mask;
    if (name == kTokenTypes) return filled(ids->shape, 0);
    if (name == "position_ids") return positions_of(mask, ids->shape[1]);
    if (name == kUseCacheBranch) return filled({1}, mask.shape[1] > ids->shape[1] ? 1 : 0);
    if (name.starts_with(kPastPrefix)) return empty_cache(port, ids->shape[0]);
    const Batch lengths = sequence_lengths_of(mask);
    const Tensor* length = find_tensor(lengths, name);
    return length != nullptr ? std::optional(*length) : std::nullopt;
  }

  Tensor shaped(Tensor tensor, const Port& port) const {
    if (tensor.dtype != port.type.dtype) tensor = Tensor::cast_of(tensor, port.type.dtype);
    if (!port.type.shape) return tensor;
    std::vector<int64_t> sizes(tensor.shape.begin(), tensor.shape.end());
    // Loaders differ on whether a lone sample has an axis for the batch.
    if (std::ssize(sizes) == port.type.rank() + 1 && sizes.front() == 1) sizes.erase(sizes.begin());
    if (std::ssize(sizes) == port.type.rank() - 1) sizes.insert(sizes.begin(), 1);
    tensor.shape = Extents(sizes);
    const std::string name = first_name(port);
    const bool of_tokens = name == kTokenIds || name == kTokenMask || name == kTokenTypes || name == "position_ids";
    const int64_t length =
        of_tokens && port.type.rank() == 2 && sizes.size() == 2 ? port.type.dim(1).value().value_or(0) : 0;
    return length > 0 && length > sizes[1] ? padded(tensor, length) : tensor;
  }

 private:
  std::string first_name(const Port& port) const {
    return first_names_.contains(port.name) ? first_names_.at(port.name) : port.name;
  }

  const Batch& inputs_;
  std::map<std::string, std::string> first_names_;
  std::vector<const Port*> needed_;
};

}  // namespace

Batch fit_to(const Signature& signature, const Batch& inputs, const Field& renamed) {
  const Fitter fitter(signature, inputs, renamed);
  Batch batch;
  for (const Port& port : signature.inputs) {
    std::optional<Tensor> tensor = fitter.given_for(port);
    if (!tensor && port.optional) continue;
    if (!tensor) tensor = fitter.implied_for(port);
    if (!tensor)
      fail("the model takes '{}', and the data has only: {}", port.name,
           join(inputs | std::views::transform(&NamedTensor::name)));
    batch.push_back({port.name, fitter.shaped(std::move(*tensor), port)});
  }
  signature.check(batch);
  return batch;
}

bool accepts(const Signature& signature, const Batch& inputs) {
  try {
    signature.check(inputs);
  } catch (const Error&) {
    return false;
  }
  return true;
}

}  // namespace burnish::flows
