#include "runtime/cpu/narrow/row_encoder.h"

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
      encoder_.encode({floats(call.inputs[0]) + first * width, width, end - first}, first, 0, call.outputs[0],
                      call.scratch_of(thread));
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

int64_t RowEncoder::scratch_bytes() const { return std::max(layout().block, kEncodedAtOnce) * int64_t{sizeof(float)}; }

void RowEncoder::encode(const FloatRows& elements, int64_t first_row, int64_t first, const TensorView& output,
                        std::byte* scratch) const {
  const int64_t row_bytes = output.shape.back();
  routines_->encode(encoding_,
                    {.input = elements.start,
                     .input_stride = elements.stride,
                     .rows = elements.rows,
                     .centre = advanced(floats(centre_), first),
                     .factors = advanced(floats(factors_), first),
                     .count = elements.columns,
                     .output = output.bytes() + first_row * row_bytes + first / layout().block * layout().block_bytes(),
                     .output_stride = row_bytes,
                     .scratch = reinterpret_cast<float*>(scratch)});
}

std::unique_ptr<Kernel> make_encode_rows(RowEncoder encoder) {
  return std::make_unique<EncodeRows>(std::move(encoder));
}

}  // namespace burnish::cpu
