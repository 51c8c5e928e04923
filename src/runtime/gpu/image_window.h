#pragma once

#include "ir/ops/window.h"
#include "runtime/gpu/device.h"

namespace burnish::gpu {

struct Convolution {
  ops::Window window;
  int64_t groups;
  /// Of each group.
  int64_t inputs, outputs;

  int64_t taps() const { return window[0].size * (window.rank() == 2 ? window[1].size : 1); }
};

/// Down and across a channels-last image of one or two spatial axes.
inline std::array<ops::WindowAxis, 2> place_window(const ops::Window& window, const Extents& image) {
  return {window.rank() == 2 ? window.placed(0, image[1]) : ops::WindowAxis(),
          window.placed(window.rank() - 1, image[window.rank()])};
}

/// `arguments`, and then the WINDOW_PARAMETERS of kernels/window.cl.
inline Arguments with_window(Arguments arguments, const ops::Window& window, const Extents& image) {
  using Axis = ops::WindowAxis;
  const auto [down, across] = place_window(window, image);
  arguments.emplace_back(image.back());
  for (const auto field :
       {&Axis::input, &Axis::output, &Axis::size, &Axis::stride, &Axis::dilation, &Axis::pad_before}) {
    arguments.insert(arguments.end(), {down.*field, across.*field});
  }
  return arguments;
}

}  // namespace burnish::gpu
