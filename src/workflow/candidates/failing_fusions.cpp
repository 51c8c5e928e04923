#include "workflow/candidates/failing_fusions.h"

#include <algorithm>

#include "base/error.h"
#include "measure/comparison.h"

namespace burnish {
namespace {

// As shares of an output's largest value.
constexpr double kFarOffWhenLossless = 1e-3;
constexpr double kFarOffWhenLossy = 0.2;

// The longest, as "BiasGelu" holds "Gelu".
std::optional<std::string> named_in(const DeviceFault& fault, const std::vector<std::string>& operators) {
  std::optional<std::string> named;
  for (const std::string& op : operators) {
    if (!fault.is_wrong_answer && fault.message.contains(op) && op.size() > named.value_or("").size()) named = op;
  }
  return named;
}

}  // namespace

std::optional<DeviceFault> find_fault(const Runner& runner, std::span<const AnsweredProbe> calls, bool is_lossy) {
  for (const AnsweredProbe& call : calls) {
    const std::vector<Tensor> answers = runner.run(in_types_of(runner, call.inputs));
    for (const auto& [name, expected] : call.outputs) {
      if (!is_floating(expected.dtype)) continue;  // A near tie may fall the other way.
      const Difference difference =
          compare(expected, Tensor::cast_of(answers[runner.signature().output_index(name)], expected.dtype));
      if (difference.error <= (is_lossy ? kFarOffWhenLossy : kFarOffWhenLossless)) continue;
      return DeviceFault{text("'{}' {}", name, difference.description), true};
    }
  }
  return std::nullopt;
}

bool cure_by_decomposing(DeviceFault fault, std::vector<std::string> fused, Retry retry) {
  std::vector<std::string> decomposed;
  while (const std::optional<std::string> named = named_in(fault, fused)) {
    std::erase(fused, *named);
    decomposed.push_back(*named);
    std::optional<DeviceFault> next = retry(decomposed);
    if (!next) return true;
    fault = std::move(*next);
  }
  // A crash or a wrong answer names nothing. So all go, and then each comes back unless the fault does too.
  decomposed.insert(decomposed.end(), fused.begin(), fused.end());
  if (fused.empty() || retry(decomposed)) return false;
  bool last_failed = false;
  for (const std::string& op : fused) {
    std::vector<std::string> fewer = decomposed;
    std::erase(fewer, op);
    if (fewer.empty()) continue;
    last_failed = retry(fewer).has_value();
    if (!last_failed) decomposed = std::move(fewer);
  }
  return !last_failed || !retry(decomposed);
}

}  // namespace burnish
