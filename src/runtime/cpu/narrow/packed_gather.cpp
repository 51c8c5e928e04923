#include "runtime/cpu/narrow/packed_gather.h"

#include <algorithm>
#include <cstring>

#include "ir/ops/indices.h"
#include "runtime/cpu/operands.h"

namespace burnish::cpu {
namespace {

constexpr int64_t kWordBytes = 4;

// A panel has the same word of each of its rows side by side.
void copy_row(const TensorView& panels, int64_t row, std::byte* target) {
  const int64_t width = panels.shape[2];
  const int64_t bytes = byte_size(panels.dtype, panels.shape[1]);
  const std::byte* words = panels.bytes() + row / width * width * bytes + row % width * kWordBytes;
  for (int64_t at = 0; at < bytes; at += kWordBytes) std::memcpy(target + at, words + at * width, kWordBytes);
}

class PackedGather : public Kernel {
 public:
  PackedGather(const ops::StoredRow& row, int64_t rows) : row_(row), rows_(rows) {}

  // The restored row, its scales and its stored form, none of which is longer than the first.
  int64_t scratch_bytes() const override { return 3 * row_.depth * int64_t{sizeof(float)}; }

  void run(const KernelCall& call) const override {
    // Unpacking and rotating an element costs about as much as copying this many.
    constexpr int64_t kWorkOfElement = 16;
    const TensorView& indices = call.inputs[ops::kGatherIndices];
    const TensorView& scales = call.inputs[ops::kGatherScales];
    // A task cannot fail.
    for (int64_t at = 0; at < indices.count(); ++at) ops::checked_index(ops::index_at(indices, at), rows_);
    parallel_ranges(call.pool, indices.count(), kWorkOfElement * row_.depth,
                    [&](int64_t first, int64_t end, int thread) {
                      auto* const elements = reinterpret_cast<float*>(call.scratch_of(thread));
                      float* const own_scales = elements + row_.depth;
                      auto* const stored = reinterpret_cast<std::byte*>(own_scales + row_.depth);
                      for (int64_t position = first; position < end; ++position) {
                        const int64_t index = ops::index_at(indices, position);
                        const int64_t row = std::clamp<int64_t>(index < 0 ? index + rows_ : index, 0, rows_ - 1);
                        copy_row(call.inputs[ops::kGatherTable], row, stored);
                        if (scales.present()) copy_row(scales, row, reinterpret_cast<std::byte*>(own_scales));
                        row_.restore(stored, own_scales, floats(call.inputs[ops::kGatherFactors]), elements);
                        std::copy_n(elements, row_.width, floats(call.outputs[0]) + position * row_.width);
                      }
                    });
  }

 private:
  ops::StoredRow row_;
  int64_t rows_;
};

}  // namespace

std::unique_ptr<Kernel> make_packed_gather(const ops::StoredRow& row, int64_t rows) {
  return std::make_unique<PackedGather>(row, rows);
}

}  // namespace burnish::cpu
