#include "runtime/cpu/gemm.h"

#include "runtime/cpu/gemm_tiling.h"
#include "runtime/tuning.h"

namespace burnish::cpu {
namespace {

class Gemm : public Kernel {
 public:
  Gemm(Isa isa, GemmSettings settings, GemmSettings following)
      : routines_(routines_for(isa)),
        narrow_(narrow_routines_for(isa)),
        panels_(std::move(settings)),
        following_(std::move(following)) {}

  int64_t scratch_bytes() const override {
    return decoded_bytes() + held_bytes() + (encoder() ? encoder()->scratch_bytes() : 0);
  }

  void run(const KernelCall& call) const override {
    ThreadPool& pool = call.pool;
    const int64_t rows = row_count(call.inputs[0]);
    const Tiling tiling(panels_, rows, pool.size(), tuned_limits(rows));
    const Tiling next(following_, rows, pool.size());
    pool.parallel_for(tiling.tasks, [&](int64_t task, int thread) {
      const bool has_more =
          task >= pool.share_start(tiling.tasks, thread) && task + 1 < pool.share_start(tiling.tasks, thread + 1);
      const std::byte* afterwards =
          has_more ? panels_.words_at(tiling.first_panel(task + 1), 0)
                   : following_.words_at(next.first_panel(pool.share_start(next.tasks, thread)), 0);
      run_task(call, tiling, task, afterwards, call.scratch_of(thread));
    });
  }

 private:
  // For other caches than those that the defaults suit. None changes the order of a sum.
  TilingLimits tuned_limits(int64_t rows) const {
    constexpr std::array<std::string_view, 4> kVariants = {"usual", "shallow", "short", "short-shallow"};
    Tuning* const tuning = Tuning::current();
    if (tuning == nullptr || panels_.reads_encoded()) return {};
    const std::string key =
        tuning->key_of(gated() ? "GatedProduct" : "Product", rows, {panels_.count() * panels_.width(), panels_.depth()},
                       panels_.settings().weight_type);
    const size_t variant = tuning->choose(key, kVariants);
    return {variant >= 2 ? kGemmBlockRows / 2 : kGemmBlockRows,
            variant % 2 == 1 ? kGemmChunkDepth / 3 : kGemmChunkDepth};
  }

  const std::optional<RowEncoder>& encoder() const { return panels_.settings().writes; }
  bool gated() const { return panels_.settings().gated; }
  // A thread's scratch holds widened or unpacked weights, then results that wait to be encoded or to gate others, and
  // then the encoder's own.
  int64_t decoded_bytes() const {
    if (panels_.is_decoded()) return kGemmChunkDepth * panels_.width() * int64_t{sizeof(float)};
    return panels_.bits() < 8 ? panels_.depth() * panels_.width() : 0;
  }
  int64_t encoded_columns() const { return encoder() ? panels_.encoded_group() * panels_.width() : 0; }
  int64_t gate_columns() const {
    return !gated() ? 0 : encoder() ? encoded_columns() : kGemmGroupPanels / 2 * panels_.width();
  }
  int64_t held_columns() const { return encoded_columns() + gate_columns(); }
  int64_t held_bytes() const { return kGemmBlockRows * held_columns() * int64_t{sizeof(float)}; }

  // `afterwards` is the first chunk of weights that this thread is likely to need after this task.
  void run_task(const KernelCall& call, const Tiling& tiling, int64_t task, const std::byte* afterwards,
                std::byte* scratch) const {
    const int64_t depth = panels_.reads_encoded() ? panels_.depth() : call.inputs[0].shape.back();
    const int64_t row = tiling.first_row(task);
    const int64_t rows = std::min(tiling.block_rows, row_count(call.inputs[0]) - row);
    const int64_t first = tiling.first_panel(task);
    const int64_t end = std::min(panels_.count(), first + tiling.group_panels);
    auto* const held = reinterpret_cast<float*>(scratch + decoded_bytes());
    for (int64_t k = 0; k < depth; k += tiling.chunk_depth) {
      const bool finishing = k + tiling.chunk_depth >= depth;
      const std::byte* next_chunk = finishing ? afterwards : panels_.words_at(first, k + tiling.chunk_depth);
      for (int64_t index = first; index < end; ++index) {
        const Panels::Panel& panel = panels_[index];
        const TensorView& output = call.outputs[gated() ? 0 : panel.matrix];
        const bool is_gate = gated() && panel.matrix == 0;
        const bool is_held = encoder() || is_gate;
        const TensorView& bias = call.inputs[kFirstMatrixOperand + panel.matrix * kOperandsPerMatrix + kGemmBias];
        const int64_t width = encoder() ? encoder()->layout().depth : output.shape.back();
        const int64_t corner = row * width + panel.column;
        float* const own = held + (index - first) / (gated() ? 2 : 1) * panels_.width();
        float* const gates = own + encoded_columns();
        const PanelProduct product{
            .input_stride = depth,
            .rows = rows,
            .depth = std::min(tiling.chunk_depth, depth - k),
            .output = is_gate   ? gates
                      : is_held ? own
                                : floats(output) + corner,
            .output_stride = is_held ? held_columns() : width,
            .columns = std::min(panels_.width(), width - panel.column),
            .resume = k > 0,
            .bias = advanced(floats(bias), panel.column),
            .activation = finishing && is_gate == gated() ? panels_.settings().activation : Activation::kNone,
            .residual = finishing ? advanced(floats(call.inputs[1]), corner) : nullptr,
            .upcoming = index + 1 < end ? panels_.words_at(index + 1, k) : next_chunk,
            .upcoming_bits = panels_.bits()};
        if (panels_.reads_encoded()) {
          multiply_encoded(product, call.inputs[0].bytes() + row * call.inputs[0].shape.back(), panel.weights, scratch);
        } else {
          multiply_floats(product, tiling, floats(call.inputs[0]) + row * depth + k, index, k, scratch);
        }
        if (finishing && gated() && !is_gate) routines_.gate(product, gates, held_columns());
      }
    }
    if (!encoder()) return;
    const int64_t column = panels_[first].column;
    const int64_t columns = std::min(encoded_columns(), encoder()->layout().depth - column);
    encoder()->encode({held, held_columns(), rows, columns}, row, column, call.outputs[0],
                      scratch + decoded_bytes() + held_bytes());
  }

  void multiply_floats(PanelProduct product, const Tiling& tiling, const float* input, int64_t index, int64_t k,
                       std::byte* scratch) const {
    product.input = input;
    product.panel = reinterpret_cast<const float*>(panels_.is_decoded() ? scratch : panels_.words_at(index, k));
    if (panels_.is_decoded()) {
      narrow_.decode(panels_.settings().weight_type, panels_[index].weights, k, round_up(product.depth, kChunk),
                     reinterpret_cast<float*>(scratch));
    }
    tiling.streamed ? routines_.multiply_streamed_panel(product) : routines_.multiply_panel(product);
  }

  void multiply_encoded(const PanelProduct& product, const std::byte* input, const NarrowPanel& weights,
                        std::byte* scratch) const {
    narrow_.multiply({.layout = panels_.settings().reads,
                      .input = input,
                      .rows = product.rows,
                      .panel = weights,
                      .bias = product.bias,
                      .activation = product.activation,
                      .residual = product.residual,
                      .output = product.output,
                      .output_stride = product.output_stride,
                      .columns = product.columns,
                      .upcoming = static_cast<const std::byte*>(product.upcoming),
                      .unpacked = scratch});
  }

  const Routines& routines_;
  const NarrowRoutines& narrow_;
  Panels panels_;
  Panels following_;
};

}  // namespace

std::unique_ptr<Kernel> make_gemm(Isa isa, GemmSettings settings, GemmSettings following) {
  return std::make_unique<Gemm>(isa, std::move(settings), std::move(following));
}

}  // namespace burnish::cpu
