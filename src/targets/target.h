#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/attributes.h"
#include "ir/type.h"

namespace burnish {

struct Table;

/// What a session must be given for a file to run as it was checked.
struct RuntimeSettings {
  std::map<std::string, std::string> provider_options;
  /// `enable_mem_pattern` and `execution_mode`, as Python names them, and else entries of the session's configuration.
  std::map<std::string, std::string> session_options;
};

/// One of ONNX Runtime's providers, on one GPU architecture or on all of them.
struct Target {
  std::string_view name;
  /// As ONNX Runtime spells it.
  std::string_view provider = "CPUExecutionProvider";
  /// What `auto` tries where it cannot time.
  std::string_view preferred_precision = "fp32";
  /// Empty for what is safe on all of the provider's devices.
  std::string arch;
  const Table* table = nullptr;
  /// Where given, the only operators that may be fused, by names such as "BiasGelu".
  std::optional<std::set<std::string>> only_fusions;

  bool is_cpu() const { return name == "cpu"; }
  /// For a file in that precision, such as "fp16".
  RuntimeSettings settings(std::string_view precision) const;

  /// Why the provider cannot compute this exact use of an operator, which is named as an `Operator` is; else empty.
  /// Omitted inputs and outputs have the absent type. What the types leave open is not objected to.
  std::string objection(std::string_view op, std::span<const TensorType> inputs, const Attributes& attributes,
                        std::span<const TensorType> outputs) const;
  /// Whether it provably has no objection, and is no slower than on the operator's parts.
  bool welcomes(std::string_view op, std::span<const TensorType> inputs, const Attributes& attributes,
                std::span<const TensorType> outputs) const;
};

/// By its own name or its provider's, in any case. Fails, listing those that there are, on any other name or `arch`.
Target find_target(std::string_view name, std::string_view arch = "");

/// Each with no `arch`.
std::vector<Target> all_targets();

}  // namespace burnish
