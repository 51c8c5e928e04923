#include "runtime/cpu/image/filters.h"

#include "base/arithmetic.h"

namespace burnish::cpu {

FilterLayout::FilterLayout(const Attributes& attributes, const Extents& weights, const ImageRoutines& routines)
    : window_(attributes, std::span(weights).subspan(2)),
      groups_(attributes.integer("group")),
      inputs_(window_.transposed() ? weights[0] / groups_ : weights[1]),
      outputs_(window_.transposed() ? weights[1] : weights[0] / groups_) {
  const ops::WindowAxis down = window_.rank() == 2 ? window_[0] : ops::WindowAxis();
  const ops::WindowAxis& across = window_[window_.rank() - 1];
  const auto phase = [&](const ops::WindowAxis& axis, int64_t tap) {
    return window_.transposed() ? tap * axis.dilation % axis.stride : 0;
  };
  for (int64_t row = 0; row < down.size; ++row) {
    for (int64_t column = 0; column < across.size; ++column) {
      taps_.push_back({{phase(down, row), phase(across, column)}, row, column});
    }
  }
  std::ranges::stable_sort(taps_, {}, &Tap::phase);

  if (outputs_ * 4 <= routines.lanes && inputs_ >= routines.lanes) kind_ = Kind::kColumns;
  if (inputs_ == 1 && outputs_ == 1) kind_ = Kind::kDepthwise;
  const int64_t span = kind_ == Kind::kDepthwise ? groups_ : outputs_;
  const int64_t widest = kind_ == Kind::kColumns ? 1 : routines.panel_width;
  for (int64_t first = 0; first < groups_ * outputs_;) {
    const int64_t columns = std::min(widest, span - first % span);
    const int64_t width = kind_ == Kind::kColumns ? 1 : round_up(columns, routines.lanes);
    panels_.push_back({first, first / outputs_ * inputs_, columns, width, packed_count_});
    packed_count_ += std::ssize(taps_) * inputs_ * width;
    first += columns;
  }
}

void FilterLayout::pack(const float* weights, const Panel& panel, float* packed) const {
  const int64_t count = std::ssize(taps_);
  const bool inputs_first = window_.transposed() && kind_ != Kind::kDepthwise;
  const int64_t input_stride = inputs_first ? outputs_ * count : count;
  const int64_t output_stride = inputs_first ? count : inputs_ * count;
  weights += inputs_first ? panel.first_input * input_stride + panel.first_output % outputs_ * output_stride
                          : panel.first_output * output_stride;
  const int64_t row_length = window_[window_.rank() - 1].size;
  for (int64_t input = 0; input < inputs_; ++input) {
    for (int64_t tap = 0; tap < count; ++tap) {
      const float* const from = weights + input * input_stride + taps_[tap].row * row_length + taps_[tap].column;
      float* const to = packed + panel.offset + (tap * inputs_ + input) * panel.width;
      for (int64_t column = 0; column < panel.columns; ++column) to[column] = from[column * output_stride];
      std::fill(to + panel.columns, to + panel.width, 0.0F);
    }
  }
}

}  // namespace burnish::cpu
