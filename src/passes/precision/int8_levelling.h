#pragma once

// Where one scale serves all channels of a value, a few large ones leave the others few steps. These give a factor for
// each channel that levels them, or none where there are no such outliers.
#include <vector>

#include "passes/precision/layers.h"
#include "passes/precision/moments.h"

namespace burnish {

/// For the input of a layer of Linears, whose weights are to be divided by them. They move SmoothQuant's half of the
/// outliers into the weights, or more where that leaves less noise in the result.
std::vector<float> levelling_of_input(const Graph& graph, const Layer& layer, const InputMoments& moments);

/// These bring each channel whose magnitude is above a typical one down to it.
std::vector<float> levelling_of(std::vector<float> magnitudes);

}  // namespace burnish
