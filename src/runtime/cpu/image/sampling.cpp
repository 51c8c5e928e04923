// Pools and Resize.
#include <optional>

#include "base/memory.h"
#include "ir/ops/resize.h"
#include "runtime/cpu/image/kernels.h"
#include "runtime/cpu/operands.h"

namespace burnish::cpu {
namespace {

class ImagePool : public Kernel {
 public:
  ImagePool(const ImageRoutines& routines, const Attributes& attributes)
      : pool_(attributes.integer("maximum") != 0 ? routines.pool_maximum : routines.pool_average),
        counts_padding_(attributes.integer("count_include_pad") != 0) {
    if (!attributes.integers("kernel_shape").empty()) window_.emplace(attributes);
  }

  void run(const KernelCall& call) const override {
    const Extents& shape = call.inputs[0].shape;
    const int64_t pixels = shape.count(1, shape.rank() - 1);
    const ImageWindow window =
        window_ ? ImageWindow(*window_, shape) : ImageWindow(shape[0], {}, {.size = pixels, .input = pixels});
    // A global pool has few outputs, so threads share out its channels too.
    constexpr int64_t kGlobalChannels = 128;
    const int64_t channels = shape.back();
    const int64_t step = window_ ? channels : kGlobalChannels;
    const int64_t parts = ceil_div(channels, step);
    const int64_t taps = std::min(window.down.size * window.across.size, pixels);
    parallel_ranges(call.pool, row_count(call.outputs[0]) * parts, (taps + 1) * step,
                    [&](int64_t first, int64_t end, int /*thread*/) {
                      for (int64_t item = first; item < end; ++item) {
                        const int64_t channel = item % parts * step;
                        pool_pixel(call, window, item / parts, channel, std::min(step, channels - channel));
                      }
                    });
  }

 private:
  void pool_pixel(const KernelCall& call, const ImageWindow& window, int64_t pixel, int64_t first,
                  int64_t count) const {
    const auto& [batch, down, across] = window;
    const int64_t channels = call.inputs[0].shape.back();
    const int64_t x = pixel % across.output;
    const int64_t y = pixel / across.output % down.output;
    const int64_t image = pixel / across.output / down.output;
    const auto [top, bottom] = down.taps_inside(y);
    const auto [left, right] = across.taps_inside(x);
    const int64_t inside = (bottom - top) * (right - left);
    const int64_t divisor = counts_padding_ ? down.padded_tap_count(y) * across.padded_tap_count(x) : inside;
    const int64_t corner =
        inside == 0 ? 0 : (image * down.input + down.source(y, top)) * across.input + across.source(x, left);
    pool_({.input = floats(call.inputs[0]) + corner * channels + first,
           .rows = inside == 0 ? 0 : bottom - top,
           .row_stride = std::min(down.dilation, down.input) * across.input * channels,
           .columns = right - left,
           .column_stride = across.dilation * channels,
           .channels = count,
           .divisor = static_cast<float>(std::max<int64_t>(divisor, 1)),
           .output = floats(call.outputs[0]) + pixel * channels + first});
  }

  void (*pool_)(const PoolWindow&);
  bool counts_padding_;
  std::optional<ops::Window> window_;
};

/// One sweep for each axis that changes. The workspace holds that axis's samples, and the results between sweeps.
class Resize : public Kernel {
 public:
  Resize(const ImageRoutines& routines, Attributes attributes)
      : routines_(routines), attributes_(std::move(attributes)) {}

  int64_t workspace_bytes(const KernelCall& call) const override {
    const Room room = room_for(ops::Resizing(attributes_, call.inputs, call.outputs[0].shape), call.inputs[0].shape);
    return checked_add(checked_multiply(room.table, 2), checked_add(room.between[0], room.between[1]));
  }

  void run(const KernelCall& call) const override {
    const ops::Resizing resizing(attributes_, call.inputs, call.outputs[0].shape);
    const auto steps = resizing.steps();
    Extents shape = call.inputs[0].shape;
    const Room room = room_for(resizing, shape);
    auto* const sources = reinterpret_cast<int64_t*>(call.workspace);
    auto* const weights = reinterpret_cast<double*>(call.workspace + room.table);
    const float* input = floats(call.inputs[0]);
    if (steps.empty()) std::copy_n(input, shape.count(), floats(call.outputs[0]));
    for (size_t number = 0; number < steps.size(); ++number) {
      const ops::ResizedAxis& axis = steps[number];
      std::byte* const between = call.workspace + 2 * room.table + (number % 2 == 0 ? 0 : room.between[0]);
      float* const output = number + 1 == steps.size() ? floats(call.outputs[0]) : reinterpret_cast<float*>(between);
      const int64_t taps = axis.taps();
      for (int64_t at = 0; at < axis.output; ++at) {
        if (!axis.sample(at, sources + at * taps, weights + at * taps)) sources[at * taps] = -1;
      }
      const int64_t width = shape.count(axis.axis + 1, shape.rank());
      const float fill = attributes_.real("extrapolation_value");
      parallel_ranges(call.pool, shape.count(0, axis.axis) * axis.output, width * taps,
                      [&](int64_t row, int64_t end, int /*thread*/) {
                        while (row < end) {
                          const int64_t at = row % axis.output;
                          const int64_t count = std::min(end - row, axis.output - at);
                          routines_.blend({input + row / axis.output * axis.input * width, sources + at * taps,
                                           weights + at * taps, taps, count, width, fill, output + row * width});
                          row += count;
                        }
                      });
      shape[axis.axis] = axis.output;
      input = output;
    }
  }

 private:
  struct Room {
    int64_t table = 0;
    std::array<int64_t, 2> between{};
  };

  static Room room_for(const ops::Resizing& resizing, Extents shape) {
    const auto grow = [](int64_t& bytes, DType dtype, int64_t count) {
      bytes = std::max(bytes, checked_add(byte_size(dtype, count), kCacheLine) / kCacheLine * kCacheLine);
    };
    Room room;
    const auto steps = resizing.steps();
    for (size_t number = 0; number < steps.size(); ++number) {
      shape[steps[number].axis] = steps[number].output;
      grow(room.table, DType::kInt64, checked_multiply(steps[number].output, steps[number].taps()));
      if (number + 1 < steps.size()) grow(room.between[number % 2], DType::kFloat32, shape.count());
    }
    return room;
  }

  const ImageRoutines& routines_;
  Attributes attributes_;
};

}  // namespace

std::unique_ptr<Kernel> make_image_pool(const ImageRoutines& routines, const Attributes& attributes) {
  return std::make_unique<ImagePool>(routines, attributes);
}

std::unique_ptr<Kernel> make_resize(const ImageRoutines& routines, Attributes attributes) {
  return std::make_unique<Resize>(routines, std::move(attributes));
}

}  // namespace burnish::cpu
