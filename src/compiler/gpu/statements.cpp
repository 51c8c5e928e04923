#include "compiler/gpu/statements.h"

#include <algorithm>

#include "base/error.h"
#include "runtime/gpu/source.h"

namespace burnish {
namespace {

using enum cpu::Opcode;

bool is_supported(DType dtype) {
  return gpu::is_device_float(dtype) || dtype == DType::kInt64 || dtype == DType::kInt32 || dtype == DType::kBool ||
         dtype == DType::kUint8;
}

std::string cast(DType from, DType to) {
  if (from == DType::kFloat16) return "from_f16({0})";
  if (to == DType::kFloat16) return "to_f16({0})";
  if (to == DType::kBool || from == DType::kBool) return "{0} != 0";
  if (from != DType::kFloat32 || to == from) return "{0}";
  // It saturates, and NaN becomes zero.
  const std::string largest = to == DType::kInt64 ? "0x7FFFFFFFFFFFFFFFL" : "0x7FFFFFFF";
  return text("{{0}} != {{0}} ? 0 : {{0}} >= (float){0} ? {0} : {{0}} <= -(float){0} ? -{0} - 1 : ({1}){{0}}", largest,
              gpu::type_name(to));
}

// Where integers differ from floats: they wrap, and their divisors are positive.
std::optional<std::string> of_integers(cpu::Opcode opcode) {
  switch (opcode) {
    case kAdd: return "(ulong){0} + {1}";
    case kSubtract: return "(ulong){0} - {1}";
    case kMultiply: return "(ulong){0} * {1}";
    case kNegate: return "0 - (ulong){0}";
    case kAbs: return "{0} < 0 ? 0 - (ulong){0} : {0}";
    case kMaximum: return "{0} < {1} ? {1} : {0}";
    case kMinimum: return "{1} < {0} ? {1} : {0}";
    default: return std::nullopt;
  }
}

// A pattern over the three operands.
std::string expression_for(const cpu::Instruction& instruction) {
  if (!is_floating(instruction.from) && of_integers(instruction.opcode)) return *of_integers(instruction.opcode);
  switch (instruction.opcode) {
    case kCast: return cast(instruction.from, instruction.to);
    case kSelect: return "{2} != 0 ? {0} : {1}";
    case kAdd: return "{0} + {1}";
    case kSubtract: return "{0} - {1}";
    case kMultiply: return "{0} * {1}";
    case kDivide: return "{0} / {1}";
    case kModulo: return "{0} % {1} + ({0} % {1} < 0 ? {1} : 0)";
    case kMaximum: return "larger({0}, {1})";
    case kMinimum: return "smaller({0}, {1})";
    case kNegate: return "-{0}";
    case kAbs: return "MATH(fabs)({0})";
    case kSign: return "{0} > 0 ? 1 : {0} < 0 ? -1 : {0}";
    case kEqual: return "{0} == {1}";
    case kLess: return "{0} < {1}";
    case kLessOrEqual: return "{0} <= {1}";
    case kAnd: return "{0} != 0 && {1} != 0";
    case kOr: return "{0} != 0 || {1} != 0";
    case kXor: return "({0} != 0) != ({1} != 0)";
    case kNot: return "{0} == 0";
    case kPower: return "MATH(pow)({0}, {1})";
    case kHalfPower: return "MATH(fabs)({0} == -INFINITE ? {0} : MATH(sqrt)({0}))";
    case kSqrt: return "MATH(sqrt)({0})";
    case kFloor: return "MATH(floor)({0})";
    case kCeil: return "MATH(ceil)({0})";
    case kRound: return "MATH(rint)({0})";
    case kExp: return "MATH(exp)({0})";
    case kExpMinusOne: return "MATH(expm1)({0})";
    case kLog: return "MATH(log)({0})";
    case kErf: return "MATH(erf)({0})";
    case kSin: return "MATH(sin)({0})";
    case kCos: return "MATH(cos)({0})";
    case kRelu: return "{0} < 0 ? 0 : {0}";
    case kScaleNegative: return "{0} < 0 ? {0} * {1} : {0}";
    case kTanh: return "MATH(tanh)({0})";
    case kSigmoid: return "sigmoid({0})";
    case kSoftplus: return "softplus({0})";
    case kGelu: return "gelu({0})";
    case kGeluTanh: return "gelu_tanh({0})";
    case kSilu: return "{0} * sigmoid({0})";
  }
  fail("an element-wise program has an unknown instruction");
}

}  // namespace

std::optional<std::string> spell_statements(const cpu::Program& program, std::span<const DType> inputs) {
  if (!std::ranges::all_of(inputs, is_supported)) return std::nullopt;
  const auto name_of = [&](cpu::Instruction::Operand operand) {
    return operand < 0                          ? text("in_{}", ~operand)
           : operand + 1 == std::ssize(program) ? "result"
                                                : text("value_{}", operand);
  };
  std::string statements;
  for (cpu::Instruction::Operand place = 0; const cpu::Instruction& instruction : program) {
    if (!is_supported(instruction.to) || instruction.to == DType::kUint8) return std::nullopt;
    const auto [a, b, c] = instruction.operands;
    statements += text("    const {0} {1} = ({0})({2});\n", gpu::type_name(instruction.to), name_of(place++),
                       text(expression_for(instruction), name_of(a), name_of(b), name_of(c)));
  }
  return statements;
}

}  // namespace burnish
