#pragma once

#include <optional>
#include <unordered_map>

#include "ir/graph.h"
#include "runtime/cpu/elementwise.h"

namespace burnish {

/// Spells element-wise nodes of a graph as the instructions of one program.
class ProgramWriter {
 public:
  /// A value of the graph, or else a scalar that an operator's formula needs.
  struct Input {
    ValueId value;
    DType dtype;
    double number;
  };

  /// With `takes_halves`, a node in float16 computes in float32, and only its own Casts round.
  ProgramWriter(const Graph& graph, bool takes_halves) : graph_(graph), takes_halves_(takes_halves) {}

  /// Appends a node, whose operands are inputs unless an earlier node made them. False for one that the kernel cannot
  /// do, after which the program is of no use.
  bool add(const Node& node);

  /// Makes the program give the type of `result`, which the last node made.
  void finish(ValueId result);

  const cpu::Program& program() const { return program_; }
  const std::vector<Input>& inputs() const { return inputs_; }
  int64_t size() const { return std::ssize(program_) + std::ssize(inputs_); }

 private:
  using Operand = cpu::Instruction::Operand;

  std::optional<Operand> spell(const Node& node, const std::vector<Operand>& operands);
  std::optional<Operand> spell_activation(const Node& node, Operand x);
  std::optional<Operand> spell_power(const Node& node, Operand base, Operand exponent);
  Operand emit(cpu::Opcode opcode, std::initializer_list<Operand> operands, DType to = DType::kUndefined);
  Operand spell_cast(Operand x, DType to);
  bool is_widened(DType dtype) const { return takes_halves_ && dtype == DType::kFloat16; }
  Operand operand_for(ValueId value);
  Operand number(double value);
  DType dtype_of(Operand operand) const { return operand < 0 ? inputs_[~operand].dtype : program_[operand].to; }

  const Graph& graph_;
  bool takes_halves_;
  cpu::Program program_;
  std::vector<Input> inputs_;
  std::unordered_map<ValueId, Operand> operands_;
  bool runnable_ = true;
};

}  // namespace burnish
