#include "runtime/cpu/narrow/row_encoder.h"

#include "base/memory.h"
#include "runtime/cpu/operands.h"

namespace burnish::cpu {
namespace {

class EncodeRows : public Kernel {
 public:
  explicit EncodeRows(RowEncoder encoder) : encoder_(std::move(encoder)) {}

  int64_t scratch_bytes() const override { return encoder_.scratch_bytes(); }

  void run(const KernelCall& call) const override {
    const int64_t width = call.inputs[0].shape.back();
    parallel_ranges(call.pool, row_count(call.inputs[0]), width, [&](int64_t first, int64_t end, int thread) {
      for (int64_t row = first; row < end; ++row) {
        encoder_.encode(floats(call.inputs[0]) + row * width, row, 0, width, call.outputs[0], call.scratch_of(thread));
      }
    });
  }

 private:
  RowEncoder encoder_;
};

}  // namespace

RowEncoder::RowEncoder(Isa isa, const RowEncoding& encoding, Tensor centre, Tensor factors)
    : routines_(&narrow_routines_for(isa)),
      encoding_(encoding),
      centre_(std::move(centre)),
      factors_(std::move(factors)) {}

int64_t RowEncoder::scratch_bytes() const { return round_up(layout().block * int64_t{sizeof(float)}, kCacheLine); }

void RowEncoder::encode(const float* elements, int64_t row, int64_t first, int64_t count, const TensorView& output,
                        std::byte* scratch) const {
  const RowLayout& rows = layout();
  routines_->encode(encoding_,
                    {.input = elements,
                     .centre = advanced(floats(centre_), first),
                     .factors = advanced(floats(factors_), first),
                     .count = count,
                     .blocks = ceil_div(count, rows.block),
                     .output = output.bytes() + row * output.shape.back() + first / rows.block * rows.block_bytes(),
                     .scratch = reinterpret_cast<float*>(scratch)});
}

std::unique_ptr<Kernel> make_encode_rows(RowEncoder encoder) {
  return std::make_unique<EncodeRows>(std::move(encoder));
}

}  // namespace burnish::cpu
