#include "ir/signature.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "base/convert.h"
#include "base/error.h"

namespace burnish {
namespace {

std::string names_of(const std::vector<Port>& ports) { return join(ports | std::views::transform(&Port::name)); }

void check_type(const Port& port, const TensorView& tensor) {
  if (tensor.dtype != port.type.dtype) {
    fail("the input '{}' must be {}, but it is {}", port.name, port.type.dtype, tensor.dtype);
  }
  const auto fits = [](const Dim& dim, int64_t size) { return dim.value().value_or(size) == size; };
  if (port.type.shape && !std::ranges::equal(*port.type.shape, tensor.shape, fits)) {
    fail("the input '{}' must have the shape {}, but it has {}", port.name, *port.type.shape, tensor.shape);
  }
}

void check_range(const Port& port, const TensorView& tensor) {
  std::array<int64_t, 256> run;
  const int64_t count = tensor.count();
  for (int64_t done = 0; done < count; done += std::ssize(run)) {
    const int64_t length = std::min(std::ssize(run), count - done);
    convert(tensor.dtype, tensor.bytes() + byte_size(tensor.dtype, done), 1, DType::kInt64, run.data(), length);
    for (int64_t i = 0; i < length; ++i) {
      if (run[i] >= port.range->min && run[i] <= port.range->max) continue;
      Extents place = tensor.shape;
      for (int axis = 0; axis < place.rank(); ++axis) {
        place[axis] = (done + i) / tensor.shape.count(axis + 1, place.rank()) % tensor.shape[axis];
      }
      fail("the input '{}' holds {} at {}, which is outside {} ({} to {})", port.name, run[i], place,
           port.range->meaning, port.range->min, port.range->max);
    }
  }
}

// Compares the named axes of inputs[last] with their limits, and with the first axis of the same name.
void check_named_axes(const Signature& signature, size_t last, std::span<const NamedTensor> given) {
  const Port& port = signature.inputs[last];
  const Extents& shape = find_tensor(given, port.name)->shape;
  for (int axis = 0; port.type.shape && axis < shape.rank(); ++axis) {
    const Dim& dim = (*port.type.shape)[axis];
    const std::string* name = dim.name();
    if (name == nullptr) continue;
    for (const Port& other : std::span(signature.inputs).first(signature.names_bind ? last + 1 : 0)) {
      if (!other.type.shape) continue;
      const auto first = std::ranges::find(*other.type.shape, dim);
      if (first == other.type.shape->end()) continue;
      const Extents& other_shape = find_tensor(given, other.name)->shape;
      if (other_shape[first - other.type.shape->begin()] == shape[axis]) break;
      fail("the input '{}' has the shape {} and '{}' has {}, but they must agree on {}", port.name, shape, other.name,
           other_shape, *name);
    }
    const auto limit = signature.dim_limits.find(*name);
    if (limit == signature.dim_limits.end()) continue;
    if (shape[axis] == 0 && shape[0] > 0) fail("the input '{}' has {} 0, so its rows are empty", port.name, *name);
    if (shape[axis] > limit->second.max) {
      fail("the input '{}' has {} {}, which is past {} (at most {})", port.name, *name, shape[axis],
           limit->second.meaning, limit->second.max);
    }
  }
}

TensorType as_declared(TensorType type, const std::string& name, const std::map<std::string, Shape>& shapes) {
  const auto declared = shapes.find(name);
  if (type.shape) type.shape = public_shape(*type.shape);
  if (declared == shapes.end()) return type;
  if (!type.shape) type.shape = declared->second;
  if (type.shape->size() != declared->second.size()) return type;
  for (size_t axis = 0; axis < declared->second.size(); ++axis) {
    if (Dim& size = (*type.shape)[axis]; !size.value()) size = declared->second[axis];
  }
  return type;
}

}  // namespace

void Signature::check(std::span<const NamedTensor> given) const {
  for (const auto& [name, tensor] : given) {
    if (std::ranges::find(inputs, name, &Port::name) == inputs.end()) {
      fail("the model has no input '{}'; its inputs are: {}", name, names_of(inputs));
    }
    if (find_tensor(given, name) != &tensor) fail("the input '{}' is given twice", name);
  }
  for (size_t position = 0; position < inputs.size(); ++position) {
    const Port& port = inputs[position];
    const Tensor* tensor = find_tensor(given, port.name);
    if (tensor == nullptr && port.optional) continue;
    if (tensor == nullptr) fail("the input '{}' is missing; the model takes: {}", port.name, names_of(inputs));
    check_type(port, *tensor);
    check_named_axes(*this, position, given);
    if (port.range) check_range(port, *tensor);
  }
}

size_t Signature::output_index(const std::string& name) const {
  const auto found = std::ranges::find(outputs, name, &Port::name);
  if (found == outputs.end()) fail("the model has no output '{}'; its outputs are: {}", name, names_of(outputs));
  return found - outputs.begin();
}

Signature signature_of(const Graph& graph) {
  Signature signature{.dim_limits = graph.dim_limits, .names_bind = !graph.origin};
  static const Origin kNoOrigin;
  const Origin& origin = graph.origin ? *graph.origin : kNoOrigin;
  for (const ValueId input : graph.body.inputs) {
    const Value& value = graph[input];
    const TensorType type = as_declared(value.type, value.name, origin.input_shapes);
    signature.inputs.push_back({value.name, type, value.range, value.preset != nullptr});
  }
  for (size_t position = 0; position < graph.output_names.size(); ++position) {
    const std::string& name = graph.output_names[position];
    signature.outputs.push_back(
        {name, as_declared(graph.type(graph.body.outputs[position]), name, origin.output_shapes)});
  }
  return signature;
}

const Tensor* find_tensor(std::span<const NamedTensor> tensors, const std::string& name) {
  const auto found = std::ranges::find(tensors, name, &NamedTensor::name);
  return found == tensors.end() ? nullptr : &found->tensor;
}

}  // namespace burnish
