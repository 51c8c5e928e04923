#pragma once

#include <memory>

#include "runtime/runner.h"

namespace burnish {

/// Makes a written file answer calls of the graph that it was made from, whose `signature` it then has. Floats change
/// type on the way in and out, and a merged decoder gets its branch and dummies for the other one's inputs.
std::unique_ptr<Runner> standing_in_for(Signature signature, std::unique_ptr<Runner> file);

/// What such a `file` is given for a call.
std::vector<NamedTensor> inputs_for(const Signature& file, std::span<const NamedTensor> inputs);

}  // namespace burnish
