#pragma once

#include <memory>

#include "runtime/runner.h"

namespace burnish {

/// Makes a written file answer calls of the graph that it was made from, whose `signature` it then has. Floats change
/// type on the way in and out, and a merged decoder gets its branch and dummies for the other one's inputs.
std::unique_ptr<Runner> standing_in_for(Signature signature, std::unique_ptr<Runner> file);

}  // namespace burnish
