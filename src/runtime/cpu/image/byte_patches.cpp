#include "runtime/cpu/image/byte_patches.h"

#include "runtime/cpu/parallel_work.h"

namespace burnish::cpu {
namespace {

/// The sizes of one call.
struct Patches {
  int rank;
  int64_t channels;
  std::byte padding;
  std::array<ops::WindowAxis, kMaxRank> axes;
  /// For each axis, the bytes from one input to the next, and from one tap of a patch to the next.
  std::array<int64_t, kMaxRank> input_strides, tap_strides;

  // The part of a patch for the axes from `axis` on.
  void copy(int axis, const int64_t* position, const std::byte* image, std::byte* patch) const {
    const ops::WindowAxis& own = axes[axis];
    const int64_t stride = tap_strides[axis];
    const auto [first, end] = own.taps_inside(position[axis]);
    if (end - first < own.size) std::fill_n(patch, own.size * stride, padding);
    const bool last = axis == rank - 1;
    const int64_t run = last && own.dilation == 1 ? end - first : 1;
    for (int64_t tap = first; tap < end; tap += run) {
      const std::byte* source = image + own.source(position[axis], tap) * input_strides[axis];
      if (last) {
        std::copy_n(source, run * channels, patch + tap * stride);
      } else {
        copy(axis + 1, position, source, patch + tap * stride);
      }
    }
  }
};

class BytePatches : public Kernel {
 public:
  explicit BytePatches(const ops::Window& window) : window_(window) {}

  void run(const KernelCall& call) const override {
    const TensorView& x = call.inputs[0];
    const TensorView& output = call.outputs[0];
    Patches patches{window_.rank(), x.shape.back(), call.inputs[1].present() ? *call.inputs[1].bytes() : std::byte{0}};
    int64_t image_bytes = patches.channels;
    int64_t patch_bytes = patches.channels;
    for (int axis = patches.rank - 1; axis >= 0; --axis) {
      patches.axes[axis] = window_.placed(axis, x.shape[axis + 1]);
      patches.input_strides[axis] = image_bytes;
      patches.tap_strides[axis] = patch_bytes;
      image_bytes *= patches.axes[axis].input;
      patch_bytes *= patches.axes[axis].size;
    }
    parallel_work(
        call.pool, output.count() / patch_bytes, patch_bytes, [&](int64_t first, int64_t end, int /*thread*/) {
          std::array<int64_t, kMaxRank> position{};
          for (int64_t patch = first; patch < end; ++patch) {
            int64_t image = patch;
            for (int axis = patches.rank - 1; axis >= 0; --axis) {
              position[axis] = image % patches.axes[axis].output;
              image /= patches.axes[axis].output;
            }
            patches.copy(0, position.data(), x.bytes() + image * image_bytes, output.bytes() + patch * patch_bytes);
          }
        });
  }

 private:
  ops::Window window_;
};

}  // namespace

std::unique_ptr<Kernel> make_byte_patches(const ops::Window& window) { return std::make_unique<BytePatches>(window); }

}  // namespace burnish::cpu
