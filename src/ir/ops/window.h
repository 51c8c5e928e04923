#pragma once

// The geometry that convolutions and pools share. Nothing here allocates when it works on numbers.
#include <array>

#include "ir/operator.h"

namespace burnish::ops {

/// How a window moves along one axis of a real tensor. The default is an axis of one position.
struct WindowAxis {
  struct Taps {
    int64_t first, end;
  };

  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  int64_t pad_after = 0;
  int64_t input = 1;
  int64_t output = 1;

  int64_t span() const { return (size - 1) * dilation + 1; }
  /// The input position under a tap of the window at `position`. It may be in the padding.
  int64_t source(int64_t position, int64_t tap) const { return position * stride - pad_before + tap * dilation; }
  /// The taps whose source is in the input.
  Taps taps_inside(int64_t position) const;
  /// How many are in the input or its padding, which a window under `ceil_mode` may overhang.
  int64_t padded_tap_count(int64_t position) const;
};

/// A node's kernel_shape, strides, dilations, pads, auto_pad and ceil_mode, checked. With an output_padding, which
/// only ConvTranspose has, the window moves over the output.
class Window {
 public:
  /// A pool's.
  explicit Window(const Attributes& attributes);
  /// A convolution's, whose weights give its sizes.
  Window(const Attributes& attributes, std::span<const int64_t> sizes);

  int rank() const { return rank_; }
  bool transposed() const { return transposed_; }
  /// Fails for a number that leaves the window no room.
  Dim output_size(int axis, const Dim& input) const;
  /// [batch, channels, the output sizes], for an input of the same form.
  Shape output_shape(const TensorType& input, const Dim& channels) const;
  WindowAxis placed(int axis, int64_t input) const;
  /// As the attributes give it, with no input or output.
  const WindowAxis& operator[](int axis) const { return axes_[axis]; }

 private:
  enum class Padding : uint8_t { kExplicit, kSameUpper, kSameLower };

  int rank_;
  bool transposed_;
  bool ceil_mode_;
  Padding padding_ = Padding::kExplicit;
  std::array<WindowAxis, kMaxRank> axes_;
  std::array<int64_t, kMaxRank> output_padding_{};
  Extents output_shape_;
};

/// The attributes that every operator with a window has, and `more`.
Attributes window_attributes(const Attributes& more);

}  // namespace burnish::ops
