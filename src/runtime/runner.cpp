#include "runtime/runner.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "runtime/passed_caches.h"

namespace burnish {
namespace {

// An empty batch needs no runtime, and ONNX Runtime refuses some. Absent unless the outputs are provably empty.
std::optional<std::vector<Tensor>> empty_results(const Signature& ports, std::span<const NamedTensor> inputs,
                                                 std::span<const size_t> outputs) {
  if (!ports.names_bind || inputs.empty() || inputs.front().tensor.count() > 0) return std::nullopt;
  std::vector<Tensor> results;
  for (const size_t position : outputs) {
    const TensorType& type = ports.outputs[position].type;
    if (!type.shape) return std::nullopt;
    Extents shape;
    for (const Dim& dim : *type.shape) {
      std::optional<int64_t> size = dim.value();
      for (const Port& port : ports.inputs) {
        for (int64_t axis = 0; port.type.shape && axis < port.type.rank(); ++axis) {
          if (port.type.dim(axis) == dim) size = find_tensor(inputs, port.name)->shape[axis];
        }
      }
      if (!size) return std::nullopt;
      shape.push_back(*size);
    }
    if (shape.count() > 0) return std::nullopt;
    results.push_back(Tensor::allocate(type.dtype, shape));
  }
  return results;
}

}  // namespace

std::unique_ptr<State> Runner::new_state(const StateOptions& options) const { return passed_caches(*this, options); }

std::vector<Tensor> Runner::run(std::span<const NamedTensor> inputs, std::span<const std::string> outputs,
                                const RunOptions& options) const {
  const Signature& ports = signature();
  ports.check(inputs);
  std::vector<size_t> positions(outputs.empty() ? ports.outputs.size() : outputs.size());
  std::iota(positions.begin(), positions.end(), 0);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (std::ranges::count(outputs, outputs[i]) > 1) fail("the output '{}' is asked for twice", outputs[i]);
    positions[i] = ports.output_index(outputs[i]);
  }
  if (auto results = empty_results(ports, inputs, positions)) return *std::move(results);
  return compute(inputs, positions, options);
}

}  // namespace burnish
