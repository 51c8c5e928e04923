#include <algorithm>

#include "flows/steps/kind.h"

namespace burnish::flows {

std::vector<Option> with_file_options(std::vector<Option> options) {
  using enum Option::Type;
  options.insert(options.end(),
                 {{"save_as_external_data", kFlag},
                  {"all_tensors_to_one_file", kFlag},
                  {"external_data_name", kText},
                  not_honoured("size_threshold", "1024", "weights of 4096 bytes or more go to the data file"),
                  not_honoured("convert_attribute", "false", "tensors go to the data file by their size alone")});
  return options;
}

std::span<const StepKind> step_kinds() {
  static const std::vector<StepKind> kKinds = [] {
    std::vector<StepKind> kinds;
    for (const auto family : {conversions, model_builders, fusions, int8_quantizers, block_quantizers, mixed_precisions,
                              edits, surgeries, splits, tunings, compilations, optimizations}) {
      std::ranges::move(family(), std::back_inserter(kinds));
    }
    return kinds;
  }();
  return kKinds;
}

const StepKind& step_kind(std::string_view name) { return *std::ranges::find(step_kinds(), name, &StepKind::name); }

}  // namespace burnish::flows
