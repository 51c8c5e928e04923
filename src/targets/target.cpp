#include "targets/target.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "base/error.h"
#include "targets/architecture.h"
#include "targets/prognosis.h"
#include "targets/tables/tables.h"

namespace burnish {
namespace {

auto all_tables() {
  using namespace tables;
  return std::array{&cpu(), &cuda(), &tensorrt(), &rocm(), &migraphx(), &dml(), &openvino(), &webgpu()};
}

Target target_of(const Table& table, std::string_view arch) {
  return {table.name, table.provider, table.preferred_precision, architecture_for(table, arch), &table};
}

}  // namespace

RuntimeSettings Target::settings(std::string_view precision) const {
  RuntimeSettings needed;
  for (const Setting& setting : table->settings) {
    if (!setting.precision.empty() && setting.precision != precision) continue;
    auto& options = setting.of == Setting::Of::kProvider ? needed.provider_options : needed.session_options;
    options.emplace(setting.key, setting.value);
  }
  return needed;
}

std::string Target::objection(std::string_view op, std::span<const TensorType> inputs, const Attributes& attributes,
                              std::span<const TensorType> outputs) const {
  const Prognosis prognosis = prognosis_of(*table, op, {inputs, attributes, outputs, arch});
  return prognosis.kind == Prognosis::Kind::kUnknown ? "" : prognosis.reason;
}

bool Target::welcomes(std::string_view op, std::span<const TensorType> inputs, const Attributes& attributes,
                      std::span<const TensorType> outputs) const {
  if (only_fusions && !only_fusions->contains(std::string(op.substr(op.rfind('.') + 1)))) return false;
  const Use use{inputs, attributes, outputs, arch};
  const Capability* row = table->row_for(op);
  if (row == nullptr || row->worth != Worth::kFusing || row->since > kOldestRelease) return false;
  if (prognosis_of(*table, op, use).row != row || !inputs[0].shape || inputs[0].rank() == 0) return false;
  // Kernels for other types are recent, or slow.
  const DType dtype = kernel_type(op, use);
  if ((dtype != DType::kFloat32 && dtype != DType::kFloat16) || std::ranges::count(row->dtypes, dtype) == 0)
    return false;
  // ONNX Runtime reads a scale of zero as "the default".
  return tables::positive("scale")(use).kind == Ruling::Kind::kMet &&
         rule_on(row->gains, use).kind == Ruling::Kind::kMet;
}

Target find_target(std::string_view name, std::string_view arch) {
  const std::string wanted = folded_case(name);
  for (const Table* table : all_tables()) {
    const bool aliased = !table->alias.empty() && wanted == table->alias;
    if (aliased || wanted == table->name || wanted == folded_case(table->provider)) return target_of(*table, arch);
  }
  const std::vector<Target> targets = all_targets();
  fail("there is no target '{}'; the targets are: {}", name, join(targets | std::views::transform(&Target::name)));
}

std::vector<Target> all_targets() {
  std::vector<Target> targets;
  targets.reserve(all_tables().size());
  for (const Table* table : all_tables()) targets.push_back(target_of(*table, ""));
  return targets;
}

}  // namespace burnish
