#include "workflow/job/build_options.h"

#include "base/error.h"

namespace burnish {

void check_precision_flags(const BuildOptions& options) {
  const std::string& precision = options.precision;
  const std::string& form = options.onnx_form;
  // `auto` writes nothing in which a row's result depends on its batch.
  const bool suits =
      precision == "int8" || (precision == "auto" && form != "dynamic") || (precision == "int4" && form == "blocks");
  if (!form.empty() && !suits)
    fail("--onnx-form {} needs --precision int8{}", form, form == "blocks" ? " or int4" : "");
  if (!options.calibration.empty() &&
      ((precision != "int8" && precision != "auto") || form == "blocks" || form == "dynamic")) {
    fail("--calibration is for static int8: --precision int8, with --onnx-form qdq or qoperator");
  }
  if (!options.keep_io_types && precision != "fp16" && precision != "bf16") {
    fail("--keep-io-types=false needs --precision fp16 or bf16");
  }
}

bool orders_loss(const BuildOptions& options) { return options.precision != "auto" && options.precision != "fp32"; }

}  // namespace burnish
