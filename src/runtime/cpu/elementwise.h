#pragma once

// Element-wise programs, which one kernel runs over broadcast operands in a single sweep.
#include <array>
#include <memory>
#include <vector>

#include "base/cpu.h"
#include "runtime/kernel.h"

namespace burnish::cpu {

// clang-format off
enum class Opcode : uint8_t {
  kCast, kSelect,
  kAdd, kSubtract, kMultiply, kDivide, kModulo, kMaximum, kMinimum, kNegate, kAbs, kSign,
  kEqual, kLess, kLessOrEqual, kAnd, kOr, kXor, kNot,
  kPower, kHalfPower, kSqrt, kFloor, kCeil, kRound, kExp, kExpMinusOne, kLog, kErf, kSin, kCos,
  kRelu, kScaleNegative, kTanh, kSigmoid, kSoftplus, kGelu, kGeluTanh, kSilu,
};
// clang-format on

struct Instruction {
  /// The place of an earlier instruction, or `~i` for input i.
  using Operand = int32_t;

  Opcode opcode;
  DType from;  // The first operand's type. kSelect takes its condition last.
  DType to;
  /// Those that the opcode lacks repeat the first.
  std::array<Operand, 3> operands;
};

/// The last instruction gives the result.
using Program = std::vector<Instruction>;

/// The most inputs and instructions, together, that a program has.
constexpr int64_t kMaxProgramSize = 128;

/// Routines may read and write up to the next multiple of this many elements, so that none has a tail to handle.
constexpr int64_t kElementGroup = 32;

/// One instruction on `count` elements. The result overlaps no operand.
using ElementRoutine = void (*)(const void* a, const void* b, const void* c, void* result, int64_t count);

/// Null where the opcode does not take these types, which is the same on every instruction set. Integers wrap, and
/// their divisors must be positive.
ElementRoutine find_element_routine(Isa isa, Opcode opcode, DType from, DType to);

std::unique_ptr<Kernel> make_elementwise(Isa isa, const Program& program, size_t input_count);

}  // namespace burnish::cpu
