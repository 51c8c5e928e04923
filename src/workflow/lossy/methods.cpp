#include "workflow/lossy/methods.h"

#include "base/cpu.h"
#include "base/error.h"
#include "workflow/lossy/half_method.h"
#include "workflow/lossy/linear_method.h"
#include "workflow/lossy/onnx_int8.h"
#include "workflow/lossy/stored_narrow.h"
#include "workflow/sources/obstacles.h"

namespace burnish {

std::vector<std::unique_ptr<Method>> methods_for(const Workpiece& work) {
  using enum DType;
  const BuildOptions& options = work.options;
  // Any other target is known to gain from one precision, and may not be here to show more.
  const std::string_view asked =
      options.precision == "auto" && !work.target.is_cpu() ? work.target.preferred_precision : options.precision;
  const auto wanted = [&](std::string_view precision) { return asked == precision || asked == "auto"; };
  const auto in_form = [&](std::string_view form) { return options.onnx_form == form || options.onnx_form.empty(); };
  const auto moments = std::make_shared<LayerMoments>(work);
  const auto sensitivities = work.generates ? std::make_shared<Sensitivities>(work, moments) : nullptr;
  std::vector<std::unique_ptr<Method>> methods;
  if (work.is_for_gpu_engine) {
    methods.push_back(engine_half_method(work));
    return methods;
  }
  const auto add = [&](Form form, const LinearFormat& format) {
    methods.push_back(linear_method(work, form, format, moments, format.weights == kInt4 ? sensitivities : nullptr));
  };

  // The engine's inputs and outputs keep their types.
  if (work.target.is_cpu() && engine_obstacle(*work.given).empty() && options.keep_io_types) {
    // With no bf16 instructions both are only storage, and fp16 is the more exact.
    const bool has_bf16 = best_isa() >= Isa::kAvx512Bf16;
    if (wanted("int8")) add(Form::kEngine, {kInt8, kInt8});
    if (has_bf16 ? wanted("bf16") : options.precision == "bf16")
      add(Form::kEngine, {kBFloat16, has_bf16 ? kBFloat16 : kFloat32});
    if (has_bf16 ? options.precision == "fp16" : wanted("fp16")) add(Form::kEngine, {kFloat16, kFloat32});
    // For the same bytes, more bits with one scale for each row lose less than small blocks do, and run faster.
    if (wanted("int4")) add(Form::kEngine, {kInt4, kInt8, work.generates ? 0 : 32});
  }

  if (wanted("int8") && in_form("blocks") && options.calibration.empty())
    add(Form::kFusedOnnx, {kInt8, kInt8, 32, false});
  if (options.precision == "int4") add(Form::kFusedOnnx, {kInt4, kInt8, work.generates ? 64 : 32, false});
  // Static int8 is calibrated on the engine.
  if (wanted("int8") && in_form("qdq") && (work.runs_on_engine || !options.onnx_form.empty()))
    methods.push_back(onnx_int8_method(work, Int8Form::kQdq));
  if (options.onnx_form == "qoperator") methods.push_back(onnx_int8_method(work, Int8Form::kQOperator));
  if (options.onnx_form == "dynamic") methods.push_back(onnx_int8_method(work, Int8Form::kDynamic));
  if (asked == "fp16") methods.push_back(onnx_half_method(work, kFloat16));
  if (options.precision == "bf16" && options.keep_io_types) methods.push_back(onnx_bf16_weights_method(work));
  if (asked == "bf16") methods.push_back(onnx_half_method(work, kBFloat16));
  return methods;
}

}  // namespace burnish
