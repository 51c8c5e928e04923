#include <array>

#include "runtime/cpu/kernels.h"
#include "runtime/cpu/operands.h"

namespace burnish::cpu {
namespace {

/// Rows of a matrix, in order or by index. Either list starts over when it runs out, which is how it broadcasts.
class Term {
 public:
  Term() = default;
  Term(const TensorView& source, const TensorView& indices)
      : source_(floats(source)),
        width_(source.shape.back()),
        rows_(row_count(source)),
        indices_(integers(indices)),
        period_(indices.present() ? indices.count() : rows_) {
    for (int64_t i = 0; indices_ != nullptr && i < period_; ++i) {
      if (indices_[i] < -rows_ || indices_[i] >= rows_) {
        fail("the index {} is out of range for a table of {} rows", indices_[i], rows_);
      }
    }
  }

  const float* row(int64_t position) const {
    if (position >= period_) position %= period_;
    const int64_t index = indices_ != nullptr ? indices_[position] : position;
    // Checked already, but they may be the caller's memory, which another thread can write.
    return source_ + std::clamp<int64_t>(index < 0 ? index + rows_ : index, 0, rows_ - 1) * width_;
  }

 private:
  const float* source_ = nullptr;
  int64_t width_ = 0;
  int64_t rows_ = 0;
  const int64_t* indices_ = nullptr;
  int64_t period_ = 0;
};

class SumNorm : public Kernel {
 public:
  SumNorm(const Routines& routines, float epsilon, std::optional<RowEncoder> encoder)
      : routines_(routines), epsilon_(epsilon), encoder_(std::move(encoder)) {}

  int64_t scratch_bytes() const override { return encoder_ ? encoder_->scratch_bytes() : 0; }

  void run(const KernelCall& call) const override {
    const TensorView& output = call.outputs[0];
    const int64_t width = output.shape.back();
    const int64_t term_count = std::ssize(call.inputs) / 2 - 1;
    std::array<Term, kMaxNormTerms> terms;
    for (int64_t i = 0; i < term_count; ++i) terms[i] = Term(call.inputs[3 + 2 * i], call.inputs[2 + 2 * i]);
    const int64_t passes = encoder_ ? 4 : 2;
    parallel_ranges(call.pool, row_count(output), passes * width, [&](int64_t first, int64_t end, int thread) {
      std::array<const float*, kMaxNormTerms> rows{};
      for (int64_t row = first; row < end; ++row) {
        for (int64_t i = 0; i < term_count; ++i) rows[i] = terms[i].row(row);
        routines_.normalize({rows.data(), term_count, floats(call.inputs[0]), floats(call.inputs[1]), epsilon_, width,
                             floats(output) + row * width});
      }
      if (!encoder_) return;
      encoder_->encode({floats(output) + first * width, width, end - first}, first, 0, call.outputs[1],
                       call.scratch_of(thread));
    });
  }

 private:
  const Routines& routines_;
  float epsilon_;
  std::optional<RowEncoder> encoder_;
};

}  // namespace

std::unique_ptr<Kernel> make_sum_norm(const Routines& routines, float epsilon, std::optional<RowEncoder> encoder) {
  return std::make_unique<SumNorm>(routines, epsilon, std::move(encoder));
}

}  // namespace burnish::cpu
