#include "compiler/program_writer.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "ir/operator.h"

namespace burnish {
namespace {

using cpu::Opcode;
using enum cpu::Opcode;

std::optional<Opcode> opcode_in(const std::map<std::string_view, Opcode>& table, const Node& node) {
  const auto found = table.find(node.op);
  return found == table.end() ? std::nullopt : std::optional(found->second);
}

std::optional<Opcode> unary_opcode(const Node& node) {
  static const std::map<std::string_view, Opcode> kTable = {
      {"Abs", kAbs},           {"Ceil", kCeil},       {"Cos", kCos},    {"Erf", kErf},   {"Exp", kExp},
      {"Floor", kFloor},       {"Log", kLog},         {"Neg", kNegate}, {"Not", kNot},   {"Relu", kRelu},
      {"Round", kRound},       {"Sigmoid", kSigmoid}, {"Sign", kSign},  {"Silu", kSilu}, {"Sin", kSin},
      {"Softplus", kSoftplus}, {"Sqrt", kSqrt},       {"Tanh", kTanh}};
  return opcode_in(kTable, node);
}

// Those that combine two or more operands, from the left.
std::optional<Opcode> folding_opcode(const Node& node) {
  static const std::map<std::string_view, Opcode> kTable = {
      {"Add", kAdd},      {"And", kAnd},    {"Div", kDivide},   {"Max", kMaximum}, {"Mean", kAdd},
      {"Min", kMinimum},  {"Mod", kModulo}, {"Mul", kMultiply}, {"Or", kOr},       {"PRelu", kScaleNegative},
      {"Sub", kSubtract}, {"Sum", kAdd},    {"Xor", kXor}};
  return opcode_in(kTable, node);
}

std::optional<double> lone_number(const Graph& graph, ValueId value) {
  const ConstantPtr constant = graph.constant(value);
  return constant && constant->shape().count() == 1 ? std::optional(constant->materialize().real_at(0)) : std::nullopt;
}

// A program broadcasts all of its operands with each other, which these two operators do not allow.
bool broadcasts_freely(const Graph& graph, const Node& node) {
  if (!node.is("Clip") && !node.is("PRelu")) return true;
  const auto& whole = graph.type(node.inputs[0]).shape;
  const auto fits = [&](const Dim& part, const Dim& size) { return part == 1 || (node.is("PRelu") && part == size); };
  return std::all_of(node.inputs.begin() + 1, node.inputs.end(), [&](ValueId input) {
    if (input == ValueId::kNone) return true;
    const auto& part = graph.type(input).shape;
    if (!part || part->empty()) return part.has_value();
    return whole && part->size() <= whole->size() && std::equal(part->rbegin(), part->rend(), whole->rbegin(), fits);
  });
}

// An integer division may fail, which a program cannot.
bool cannot_fail(const Graph& graph, const Node& node) {
  if (node.is("Mod") && node.attributes.integer("fmod") != 0) return false;
  if ((!node.is("Div") && !node.is("Mod")) || is_floating(graph.type(node.inputs[0]).dtype)) return true;
  return lone_number(graph, node.inputs[1]).value_or(0) > 0;
}

// Where all shapes are known and the result's is not, the operator's rule has refused the node, and should say why.
bool may_be_valid(const Graph& graph, const Node& node) {
  const auto lacks_shape = [&](ValueId input) { return input != ValueId::kNone && !graph.type(input).shape; };
  if (!graph.type(node.output()).shape && std::ranges::none_of(node.inputs, lacks_shape)) return false;
  return node.is("Clip") || std::ranges::count(node.inputs, ValueId::kNone) == 0;
}

}  // namespace

bool ProgramWriter::add(const Node& node) {
  if (node.definition == nullptr || node.inputs.empty() || node.outputs.size() != 1) return false;
  if (node.definition->kind != Operator::Kind::kElementwise) return false;
  if (!may_be_valid(graph_, node) || !broadcasts_freely(graph_, node) || !cannot_fail(graph_, node)) return false;
  std::vector<Operand> operands;
  for (const ValueId input : node.inputs) {
    if (input != ValueId::kNone) operands.push_back(operand_for(input));
  }
  const auto before = static_cast<Operand>(program_.size());
  std::optional<Operand> result = spell(node, operands);
  if (!result) return false;
  // The result must be the last instruction's, even where the node changes nothing.
  if (*result < before) result = emit(kCast, {*result});
  operands_[node.output()] = *result;
  const DType declared = graph_.type(node.output()).dtype;
  return runnable_ && dtype_of(*result) == (is_widened(declared) ? DType::kFloat32 : declared);
}

void ProgramWriter::finish(ValueId result) {
  if (is_widened(graph_.type(result).dtype)) emit(kCast, {operands_.at(result)}, DType::kFloat16);
}

ProgramWriter::Operand ProgramWriter::spell_cast(Operand x, DType to) {
  if (!is_widened(to)) return emit(kCast, {x}, to);
  return emit(kCast, {emit(kCast, {emit(kCast, {x}, DType::kFloat32)}, to)}, DType::kFloat32);
}

std::optional<ProgramWriter::Operand> ProgramWriter::spell(const Node& node, const std::vector<Operand>& operands) {
  Operand x = operands.front();
  const Operand y = operands.back();
  if (const auto opcode = unary_opcode(node)) return emit(*opcode, {x});
  if (const auto opcode = folding_opcode(node)) {
    for (size_t i = 1; i < operands.size(); ++i) x = emit(*opcode, {x, operands[i]});
    return node.is("Mean") ? emit(kDivide, {x, number(static_cast<double>(operands.size()))}) : x;
  }
  if (node.is("Equal")) {
    return dtype_of(x) == DType::kBool ? emit(kNot, {emit(kXor, {x, y})}) : emit(kEqual, {x, y}, DType::kBool);
  }
  if (node.is("Less")) return emit(kLess, {x, y}, DType::kBool);
  if (node.is("Greater")) return emit(kLess, {y, x}, DType::kBool);
  if (node.is("LessOrEqual")) return emit(kLessOrEqual, {x, y}, DType::kBool);
  if (node.is("GreaterOrEqual")) return emit(kLessOrEqual, {y, x}, DType::kBool);
  if (node.is("Where")) return emit(kSelect, {operands[1], y, x});
  if (node.is("Cast")) return spell_cast(x, graph_.type(node.output()).dtype);
  if (node.is("Clip")) {
    // A bound that is NaN bounds nothing.
    const auto is_number = [&](size_t bound) {
      return !std::isnan(lone_number(graph_, node.inputs[bound]).value_or(NAN));
    };
    const auto replaced_where = [&](Operand bound, Operand a, Operand b) {
      return emit(kSelect, {bound, x, emit(kLess, {a, b}, DType::kBool)});
    };
    if (node.input(1) != ValueId::kNone)
      x = is_number(1) ? emit(kMaximum, {x, operands[1]}) : replaced_where(operands[1], x, operands[1]);
    if (node.input(2) != ValueId::kNone) x = is_number(2) ? emit(kMinimum, {x, y}) : replaced_where(y, y, x);
    return x;
  }
  if (dtype_of(x) != DType::kFloat32) return std::nullopt;
  if (node.is("Pow")) return spell_power(node, x, y);
  if (node.is("IsNaN")) return emit(kNot, {emit(kEqual, {x, x}, DType::kBool)});
  if (node.is("Reciprocal")) return emit(kDivide, {number(1), x});
  return spell_activation(node, x);
}

std::optional<ProgramWriter::Operand> ProgramWriter::spell_activation(const Node& node, Operand x) {
  const Attributes& attributes = node.attributes;
  const auto times = [&](Operand value, double factor) { return emit(kMultiply, {value, number(factor)}); };
  const auto hard_sigmoid = [&](double slope, double offset) {
    const Operand line = emit(kAdd, {times(x, slope), number(offset)});
    return emit(kMinimum, {emit(kRelu, {line}), number(1)});
  };
  const auto elu = [&] {
    const Operand negative = times(emit(kExpMinusOne, {x}), attributes.real("alpha"));
    return emit(kSelect, {negative, x, emit(kLess, {x, number(0)}, DType::kBool)});
  };
  if (node.is("Gelu") && attributes.string("approximate") == "none") return emit(kGelu, {x});
  if (node.is("Gelu") && attributes.string("approximate") == "tanh") return emit(kGeluTanh, {x});
  if (node.is("LeakyRelu")) return emit(kScaleNegative, {x, number(attributes.real("alpha"))});
  if (node.is("Elu")) return elu();
  if (node.is("Selu")) return times(elu(), attributes.real("gamma"));
  if (node.is("HardSigmoid")) return hard_sigmoid(attributes.real("alpha"), attributes.real("beta"));
  if (node.is("HardSwish")) return emit(kMultiply, {x, hard_sigmoid(1.0 / 6, 0.5)});
  if (node.is("Mish")) return emit(kMultiply, {x, emit(kTanh, {emit(kSoftplus, {x})})});
  if (node.is("Softsign")) return emit(kDivide, {x, emit(kAdd, {emit(kAbs, {x}), number(1)})});
  if (node.is("Swish")) return emit(kMultiply, {x, emit(kSigmoid, {times(x, attributes.real("alpha"))})});
  return std::nullopt;
}

std::optional<ProgramWriter::Operand> ProgramWriter::spell_power(const Node& node, Operand base, Operand exponent) {
  const double fixed = lone_number(graph_, node.inputs[1]).value_or(0);
  const auto square = [&](Operand x) { return emit(kMultiply, {x, x}); };
  const auto inverse = [&](Operand x) { return emit(kDivide, {number(1), x}); };
  if (fixed == 1) return base;
  if (fixed == 2) return square(base);
  if (fixed == 3) return emit(kMultiply, {square(base), base});
  if (fixed == 4) return square(square(base));
  if (fixed == -1) return inverse(base);
  if (fixed == -2) return square(inverse(base));
  if (fixed == 0.5) return emit(kHalfPower, {base});
  if (fixed == -0.5) return inverse(emit(kHalfPower, {base}));
  return emit(kPower, {base, exponent});
}

ProgramWriter::Operand ProgramWriter::emit(Opcode opcode, std::initializer_list<Operand> operands, DType to) {
  const Operand first = *operands.begin();
  const DType from = dtype_of(first);
  cpu::Instruction instruction{opcode, from, to == DType::kUndefined ? from : to, {first, first, first}};
  std::ranges::copy(operands, instruction.operands.begin());
  runnable_ = runnable_ && dtype_of(instruction.operands[1]) == from &&
              dtype_of(instruction.operands[2]) == (opcode == kSelect ? DType::kBool : from) &&
              cpu::find_element_routine(Isa::kPortable, opcode, from, instruction.to) != nullptr;
  program_.push_back(instruction);
  return static_cast<Operand>(program_.size() - 1);
}

ProgramWriter::Operand ProgramWriter::operand_for(ValueId value) {
  const auto [place, added] = operands_.try_emplace(value, ~static_cast<Operand>(inputs_.size()));
  if (!added) return place->second;
  inputs_.push_back({value, graph_.type(value).dtype, 0});
  if (is_widened(inputs_.back().dtype)) place->second = emit(kCast, {place->second}, DType::kFloat32);
  return place->second;
}

ProgramWriter::Operand ProgramWriter::number(double value) {
  inputs_.push_back({ValueId::kNone, DType::kFloat32, value});
  return ~static_cast<Operand>(inputs_.size() - 1);
}

}  // namespace burnish
