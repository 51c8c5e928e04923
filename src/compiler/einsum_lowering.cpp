#include "compiler/einsum_lowering.h"

#include <algorithm>

#include "ir/ops/einsum.h"

namespace burnish {
namespace {

// Stand for the rows, columns and depth of a product that has no such label.
constexpr char kNoRows = '^';
constexpr char kNoColumns = '>';
constexpr char kNoDepth = '*';

/// A value with a label on each axis.
struct Labelled {
  ValueId value;
  std::string labels;
};

template <class Test>
std::string labels_where(std::string labels, const Test& test) {
  std::erase_if(labels, [&](char label) { return !test(label); });
  return labels;
}

ValueId positions_in(Builder& b, const std::string& labels, const std::string& chosen) {
  Integers positions;
  for (const char label : chosen) positions.push_back(static_cast<int64_t>(labels.find(label)));
  return b.integers(positions);
}

// Sums the axes that `wanted` lacks, orders the rest as it does, and adds those that only it has, with size 1.
ValueId arranged(Builder& b, const Labelled& operand, const std::string& wanted) {
  auto [value, labels] = operand;
  const std::string summed = labels_where(labels, [&](char label) { return !wanted.contains(label); });
  if (!summed.empty()) {
    const bool single =
        std::ranges::all_of(summed, [&](char label) { return b.type(value).dim(labels.find(label)) == 1; });
    const Values inputs = {value, positions_in(b, labels, summed)};
    value = single ? b.op("Squeeze", inputs) : b.op("ReduceSum", inputs, {{"keepdims", 0}});
    labels = labels_where(labels, [&](char label) { return wanted.contains(label); });
  }
  // The Transpose comes last, where a MatMul can take it in.
  const std::string added = labels_where(wanted, [&](char label) { return !labels.contains(label); });
  for (const char label : added) labels.insert(std::min(wanted.find(label), labels.size()), 1, label);
  if (!added.empty()) value = b.op("Unsqueeze", {value, positions_in(b, labels, added)});
  Integers order;
  for (const char label : wanted) order.push_back(static_cast<int64_t>(labels.find(label)));
  return labels == wanted ? value : b.op("Transpose", {value}, {{"perm", order}});
}

// Merges the axes from `first` on.
ValueId flattened_from(Builder& b, ValueId value, int64_t first) {
  const ValueId shape = b.op("Shape", {value}, {{"end", first}});
  const ValueId size = b.op("ReduceProd", {b.op("Shape", {value}, {{"start", first}})});
  return b.op("Reshape", {value, b.op("Concat", {shape, size}, {{"axis", 0}})}, {{"allowzero", 1}});
}

}  // namespace

ValueId lower_einsum(Rewriter& b, const Node& node) {
  if (!node.is("Einsum") || node.inputs.size() != 2) return ValueId::kNone;
  const TensorType& result = b.source().type(node.output());
  if (result.dtype != DType::kFloat32 || !result.shape) return ValueId::kNone;
  const TensorType& left_type = b.source().type(node.inputs[0]);
  const TensorType& right_type = b.source().type(node.inputs[1]);
  const ops::Equation equation =
      ops::parse_equation(node.attributes.string("equation"), Integers{left_type.rank(), right_type.rank()});
  const std::string& left = equation.inputs[0];
  const std::string& right = equation.inputs[1];
  const std::string& output = equation.output;
  for (const std::string& labels : equation.inputs) {
    if (std::ranges::any_of(labels, [&](char label) { return labels.find(label) != labels.rfind(label); }))
      return ValueId::kNone;
  }
  std::string depth = labels_where(left, [&](char label) { return right.contains(label) && !output.contains(label); });
  for (const char label : depth) {
    if (left_type.dim(left.find(label)) != right_type.dim(right.find(label))) return ValueId::kNone;
  }
  if (depth.empty()) depth = kNoDepth;

  // Of the axes that one operand keeps, the last is the matrix's own. The other operand is broadcast along the rest.
  const char rows = (kNoRows + labels_where(output, [&](char label) { return !right.contains(label); })).back();
  const char columns = (kNoColumns + labels_where(output, [&](char label) { return !left.contains(label); })).back();
  const std::string batch = labels_where(output, [&](char label) { return label != rows && label != columns; });
  if (batch.size() + 1 + depth.size() > kMaxRank) return ValueId::kNone;
  const auto matrices = [&](size_t side, const std::string& axes) {
    const ValueId value = arranged(b, {b.mapped(node.inputs[side]), equation.inputs[side]}, batch + axes);
    return depth.size() == 1 ? value : flattened_from(b, value, std::ssize(batch) + 1);
  };
  const ValueId first = matrices(0, rows + depth);
  const ValueId second = depth.size() == 1 ? matrices(1, depth + columns)
                                           : arranged(b, {matrices(1, columns + depth), batch + columns + kNoDepth},
                                                      batch + kNoDepth + columns);
  return arranged(b, {b.op("MatMul", {first, second}), batch + rows + columns}, output);
}

}  // namespace burnish
