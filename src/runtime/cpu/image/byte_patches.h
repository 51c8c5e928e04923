#pragma once

#include <memory>

#include "ir/ops/window.h"
#include "runtime/kernel.h"

namespace burnish::cpu {

/// From bytes [batch, sizes..., channels] and the byte that pads them, or else zero, makes [batch, positions...,
/// taps * channels]: what lies under the window at each of its positions.
std::unique_ptr<Kernel> make_byte_patches(const ops::Window& window);

}  // namespace burnish::cpu
