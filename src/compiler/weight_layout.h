#pragma once

#include "ir/model.h"

namespace burnish {

/// The same model, with its matrices laid out as this CPU's kernels read them. Written as an artifact, it then opens
/// here without copying a weight.
Model lay_out_weights(const Model& model);

}  // namespace burnish
