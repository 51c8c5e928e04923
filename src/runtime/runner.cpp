#include "runtime/runner.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"

namespace burnish {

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
  return compute(inputs, positions, options);
}

}  // namespace burnish
