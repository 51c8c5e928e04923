#pragma once

// What each opset and IR version of the standard has.
#include <cstdint>
#include <optional>
#include <string_view>

#include "base/function_ref.h"
#include "ir/operator.h"

namespace burnish::onnx {

constexpr int64_t kOldestOpset = 7;
constexpr int64_t kNewestOpset = 29;
/// Of the file that a graph with no origin is written as.
constexpr int64_t kOwnOpset = 18;
/// Before this opset, Scan has a batch axis.
constexpr int64_t kOpsetOfPlainScan = 9;
/// Before this version, every initializer is also listed as an input, and cannot be replaced by a call.
constexpr int64_t kIrVersionOfPresets = 4;
constexpr std::string_view kMicrosoftDomain = "com.microsoft";

struct OperatorName {
  std::string_view domain, op;
};

/// The first opset that has a standard operator, and at least the oldest. Absent for one that none has.
std::optional<int64_t> first_opset_with(std::string_view op);
/// The first opset in which a standard operator takes `dtype` as that input.
int64_t first_opset_taking(std::string_view op, size_t input, DType dtype);
/// The first opset in which any operator has `dtype`.
int64_t first_opset_with(DType dtype);

int64_t first_ir_version_with(int64_t opset);
/// The least that has every element type of `graph`.
int64_t ir_version_of_types(const Graph& graph);

/// Null for what Burnish lacks. Never one of Burnish's own operators.
const Operator* definition_of(OperatorName name);
/// Absent for one of Burnish's own operators.
std::optional<OperatorName> name_in_onnx(const Operator& definition);

/// Whether a file must state this attribute even when it has Burnish's default.
bool is_required(const Operator& definition, std::string_view attribute);

/// Tables list names with a space between them.
void for_each_word(std::string_view words, FunctionRef<void(std::string_view)> visit);
bool has_word(std::string_view words, std::string_view word);

}  // namespace burnish::onnx
