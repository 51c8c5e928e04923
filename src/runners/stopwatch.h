#pragma once

#include <span>
#include <string>
#include <vector>

#include "runtime/runner.h"

namespace burnish {

/// The seconds that each of `repeats` calls takes. Returns once the runner's threads are at rest.
/// On a device, copying the inputs there and the outputs back is not counted.
std::vector<double> time_calls(const Runner& runner, std::span<const NamedTensor> inputs,
                               std::span<const std::string> outputs, int repeats);

/// The inputs of the calls that one State gets: a prompt, and then a step for each new token.
using Steps = std::vector<std::vector<NamedTensor>>;

/// In seconds.
struct StreamTime {
  double prompt = 0;
  double decoding = 0;
};

/// The same for all of `steps`, from an empty State.
std::vector<StreamTime> time_stream(const Runner& runner, const Steps& steps, int repeats);

}  // namespace burnish
