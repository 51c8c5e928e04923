#include "pipelines/tokens/model.h"

#include <algorithm>

namespace burnish {
namespace {

// How many values an input's elements may take.
int64_t range_of(const Runner& runner, std::string_view name) {
  const Port* port = find_input(runner, name);
  return port != nullptr && port->range ? std::min(port->range->max, kEndless) + 1 : kEndless;
}

int64_t longest_ids(const Runner& runner) {
  const Port* port = find_input(runner, "input_ids");
  if (port == nullptr || !port->type.shape || port->type.rank() != 2 || !port->type.dim(1).name()) return kEndless;
  const auto& limits = runner.signature().dim_limits;
  const auto limit = limits.find(*port->type.dim(1).name());
  return limit == limits.end() ? kEndless : limit->second.max;
}

}  // namespace

TokenModel TokenModel::within_signatures() const {
  TokenModel model = *this;
  model.context_length = std::min({context_length, longest_ids(*decoder), range_of(*decoder, "position_ids")});
  if (encoder != nullptr) model.encoder_length = std::min(encoder_length, longest_ids(*encoder));
  const Runner& reader = encoder != nullptr ? *encoder : *decoder;
  const TensorType& logits = decoder->signature().outputs.front().type;
  if (const int64_t stated = range_of(reader, "input_ids"); stated < kEndless) {
    model.vocabulary_size = stated;
  } else if (vocabulary_size == kEndless && logits.shape && logits.rank() > 0) {
    model.vocabulary_size = logits.dim(-1).value().value_or(kEndless);
  }
  return model;
}

const Port* find_input(const Runner& runner, std::string_view name) {
  const std::vector<Port>& inputs = runner.signature().inputs;
  const auto found = std::ranges::find(inputs, name, &Port::name);
  return found == inputs.end() ? nullptr : &*found;
}

std::optional<int64_t> fixed_size(const Runner& runner, std::string_view input, int axis) {
  const Port* port = find_input(runner, input);
  if (port == nullptr || !port->type.shape || axis >= port->type.rank()) return std::nullopt;
  return port->type.dim(axis).value();
}

void offer(std::vector<NamedTensor>& inputs, const Runner& runner, std::string_view name, const Tensor& tensor) {
  const Port* port = find_input(runner, name);
  if (port == nullptr) return;
  inputs.push_back({port->name, tensor.dtype == port->type.dtype ? tensor : Tensor::cast_of(tensor, port->type.dtype)});
}

}  // namespace burnish
