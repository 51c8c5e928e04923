#pragma once

#include <vector>

#include "ir/ops/window.h"
#include "runtime/cpu/image/routines.h"

namespace burnish::cpu {

/// The order in which kernels read a 1-D or 2-D convolution's weights: panels of output channels, each [taps, input
/// channels of the group, width].
class FilterLayout {
 public:
  enum class Kind : uint8_t {
    kDense,
    kDepthwise,  ///< A panel spans groups, which have one input and one output each.
    kColumns,    ///< There are too few outputs for a vector, so each is a panel.
  };

  struct Panel {
    int64_t first_output;
    int64_t first_input;
    int64_t columns;
    int64_t width;   // With padding.
    int64_t offset;  // In the packed weights.
  };

  /// Each output pixel of a transposed convolution gets only the taps of one phase. Otherwise there is one phase.
  struct Tap {
    std::pair<int64_t, int64_t> phase;
    int64_t row, column;
  };

  /// For the attributes and weights of a Conv or ConvTranspose whose rule has accepted them.
  FilterLayout(const Attributes& attributes, const Extents& weights, const ImageRoutines& routines);

  const ops::Window& window() const { return window_; }
  Kind kind() const { return kind_; }
  int64_t groups() const { return groups_; }
  /// Of one group.
  int64_t inputs() const { return inputs_; }
  int64_t outputs() const { return outputs_; }
  const std::vector<Panel>& panels() const { return panels_; }
  /// Sorted by phase.
  const std::vector<Tap>& taps() const { return taps_; }
  int64_t packed_count() const { return packed_count_; }

  /// Writes one panel's part of `packed`.
  void pack(const float* weights, const Panel& panel, float* packed) const;

 private:
  ops::Window window_;
  int64_t groups_;
  int64_t inputs_;
  int64_t outputs_;
  Kind kind_ = Kind::kDense;
  std::vector<Panel> panels_;
  std::vector<Tap> taps_;
  int64_t packed_count_ = 0;
};

/// A window on a channels-last input. An input with one spatial axis is a single row.
struct ImageWindow {
  ImageWindow(int64_t batch, const ops::WindowAxis& down, const ops::WindowAxis& across)
      : batch(batch), down(down), across(across) {}
  ImageWindow(const ops::Window& window, const Extents& input)
      : batch(input[0]),
        down(window.rank() == 2 ? window.placed(0, input[1]) : ops::WindowAxis()),
        across(window.placed(window.rank() - 1, input[window.rank()])) {}

  int64_t batch;
  ops::WindowAxis down;
  ops::WindowAxis across;
};

}  // namespace burnish::cpu
