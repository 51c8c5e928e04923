#include "runtime/cpu/image/convolution.h"

#include "runtime/cpu/image/winograd_block.h"
#include "runtime/cpu/operands.h"
#include "runtime/tuning.h"

namespace burnish::cpu {
namespace {

class ConvolutionKernel : public Kernel {
 public:
  ConvolutionKernel(const ImageRoutines& routines, FilterLayout filters, const Epilogue& epilogue,
                    ConvolutionMethod method)
      : routines_(routines), filters_(std::move(filters)), epilogue_(epilogue), method_(method) {
    const int64_t channels = filters_.groups() * filters_.inputs();
    zeros_.resize(channels * (channels < kFewChannels ? filters_.window()[filters_.window().rank() - 1].size : 1));
  }

  int64_t scratch_bytes() const override { return direct_scratch_bytes(); }

  int64_t workspace_bytes(const KernelCall& call) const override {
    const Convolution convolution = operands_of(call);
    if (method_ == ConvolutionMethod::kStreamed) return streamed_workspace_bytes(convolution, call.pool.size());
    const WinogradPlan plan = Winograd::plan(convolution, call.pool.size(), method_for(call));
    return plan.size == 0 ? direct_workspace_bytes(convolution)
                          : Winograd::workspace_bytes(convolution, plan, call.pool.size());
  }

  void run(const KernelCall& call) const override {
    const Convolution convolution = operands_of(call);
    if (method_ == ConvolutionMethod::kStreamed) return convolve_streamed(convolution, call);
    const WinogradPlan plan = Winograd::plan(convolution, call.pool.size(), method_for(call));
    plan.size == 0 ? convolve_directly(convolution, call) : winograd_.convolve(convolution, plan, call);
  }

 private:
  ConvolutionMethod method_for(const KernelCall& call) const {
    // In the order of ConvolutionMethod.
    constexpr std::array<std::string_view, 4> kVariants = {"estimated", "direct", "winograd-2", "winograd-4"};
    Tuning* const tuning = Tuning::current();
    if (tuning == nullptr || method_ != ConvolutionMethod::kFastest || !suits_winograd(filters_)) return method_;
    const Extents& out = call.outputs[0].shape;
    const std::string key =
        tuning->key_of("Convolution", out[0], {out[1], out[2], filters_.inputs(), out.back()}, DType::kFloat32);
    return static_cast<ConvolutionMethod>(tuning->choose(key, kVariants));
  }

  Convolution operands_of(const KernelCall& call) const {
    const TensorView& output = call.outputs[0];
    return {routines_,
            filters_,
            {filters_.window(), call.inputs[0].shape},
            floats(call.inputs[0]),
            floats(call.inputs[1]),
            {floats(output), floats(call.inputs[2]), floats(call.inputs[3]), output.shape.back(), epilogue_},
            zeros_.data()};
  }

  const ImageRoutines& routines_;
  FilterLayout filters_;
  Epilogue epilogue_;
  ConvolutionMethod method_;
  std::vector<float> zeros_;
  Winograd winograd_;
};

class FilterPacking : public Kernel {
 public:
  explicit FilterPacking(FilterLayout filters) : filters_(std::move(filters)) {}

  void run(const KernelCall& call) const override {
    call.pool.parallel_for(std::ssize(filters_.panels()), [&](int64_t panel, int) {
      filters_.pack(floats(call.inputs[0]), filters_.panels()[panel], floats(call.outputs[0]));
    });
  }

 private:
  FilterLayout filters_;
};

}  // namespace

Destination Convolution::destination_of(const FilterLayout::Panel& panel) const {
  const int64_t first = panel.first_output;
  return {destination.output + first, advanced(destination.bias, first), advanced(destination.residual, first),
          panel.columns, destination.epilogue};
}

std::unique_ptr<Kernel> make_convolution(const ImageRoutines& routines, FilterLayout filters, const Epilogue& epilogue,
                                         ConvolutionMethod method) {
  return std::make_unique<ConvolutionKernel>(routines, std::move(filters), epilogue, method);
}

std::unique_ptr<Kernel> make_filter_packing(FilterLayout filters) {
  return std::make_unique<FilterPacking>(std::move(filters));
}

}  // namespace burnish::cpu
