#include "ir/ops/einsum.h"

#include <map>

#include "base/interrupt.h"
#include "ir/ops/families.h"
#include "ir/ops/map.h"

namespace burnish::ops {
namespace {

constexpr std::string_view kEllipsis = "...";
constexpr std::string_view kEllipsisLabels = "9876543210";
static_assert(kEllipsisLabels.size() == kMaxRank);

bool is_letter(char label) { return (label >= 'a' && label <= 'z') || (label >= 'A' && label <= 'Z'); }

std::string spelled_out(std::string term, int64_t ellipsis_rank) {
  const size_t dots = term.find(kEllipsis);
  if (dots != std::string::npos) term.erase(dots, kEllipsis.size());
  if (!std::ranges::all_of(term, is_letter)) fail("expected letters in the equation, got '{}'", term);
  if (dots != std::string::npos) term.insert(dots, kEllipsisLabels.substr(kMaxRank - ellipsis_rank));
  return term;
}

Types infer_einsum(const TypeQuery& query) {
  Integers ranks;
  for (const TensorType& input : query.inputs) {
    expect_same_dtype(query.inputs[0], input);
    ranks.push_back(input.rank());
  }
  const Equation equation = parse_equation(query.attributes.string("equation"), ranks);
  std::map<char, Dim> sizes;
  for (size_t i = 0; i < ranks.size(); ++i) {
    const std::string& labels = equation.inputs[i];
    const Shape& shape = query.inputs[i].dims();
    for (size_t axis = 0; axis < labels.size(); ++axis) {
      expect_same_size(shape[axis], shape[labels.find(labels[axis])], "the sides of a diagonal");
      Dim& size = sizes.try_emplace(labels[axis], 1).first->second;
      size = broadcast_size(size, shape[axis]);
    }
  }
  Shape shape;
  for (const char label : equation.output) shape.push_back(sizes.at(label));
  return {{query.inputs[0].dtype, shape}};
}

// Steps through every value of some labels, and keeps each operand's offset in step.
class Counter {
 public:
  Counter(const std::string& labels, const Equation& equation, std::span<const TensorView> operands) {
    for (const char label : labels) {
      Digit& digit = digits_.emplace_back(Digit{.strides = Integers(operands.size())});
      for (size_t i = 0; i < operands.size(); ++i) {
        const Extents& shape = operands[i].shape;
        for (int axis = 0; axis < shape.rank(); ++axis) {
          if (equation.inputs[i][axis] != label || shape[axis] == 1) continue;
          digit.size = shape[axis];
          digit.strides[i] += shape.count(axis + 1, shape.rank());
        }
      }
    }
  }

  /// False after the last, when the offsets are back where they began.
  bool advance(Integers& offsets) {
    for (auto digit = digits_.rbegin(); digit != digits_.rend(); ++digit) {
      const int64_t step = digit->value + 1 < digit->size ? 1 : -digit->value;
      digit->value += step;
      for (size_t i = 0; i < offsets.size(); ++i) offsets[i] += step * digit->strides[i];
      if (step == 1) return true;
    }
    return false;
  }

 private:
  struct Digit {
    int64_t value = 0;
    int64_t size = 1;
    Integers strides;
  };
  std::vector<Digit> digits_;
};

template <class Wide>
void einsum_as(const Invocation& call) {
  Integers ranks;
  std::vector<Tensor> operands;
  for (const TensorView& input : call.inputs) {
    ranks.push_back(input.shape.rank());
    operands.push_back(Tensor::cast_of(input, dtype_of<Wide>()));
  }
  const Equation equation = parse_equation(call.attributes.string("equation"), ranks);
  std::string summed;
  for (const char label : join(equation.inputs, "")) {
    if (!equation.output.contains(label) && !summed.contains(label)) summed += label;
  }
  Counter outer(equation.output, equation, call.inputs);
  Counter inner(summed, equation, call.inputs);
  const bool has_terms = std::ranges::all_of(operands, [](const Tensor& operand) { return operand.count() > 0; });
  Integers offsets(operands.size());
  const int64_t count = call.outputs[0].count();
  for (int64_t element = 0; element < count; ++element, outer.advance(offsets)) {
    check_interrupt();
    Wide sum = 0;
    for (bool more = has_terms; more; more = inner.advance(offsets)) {
      Wide term = 1;
      for (size_t i = 0; i < offsets.size(); ++i)
        term = times(term, static_cast<const Wide*>(operands[i].data)[offsets[i]]);
      sum = plus(sum, term);
    }
    Line<Wide>{call.outputs[0], 0, 1}.store(element, sum);
  }
}

void run_einsum(const Invocation& call) {
  is_floating(call.inputs[0].dtype) ? einsum_as<double>(call) : einsum_as<int64_t>(call);
}

}  // namespace

Equation parse_equation(std::string equation, std::span<const int64_t> ranks) {
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  const std::string left = equation.substr(0, arrow) + ',';
  if (std::ranges::count(left, ',') != std::ssize(ranks)) fail("'{}' is not for {} operands", equation, ranks.size());
  Equation result;
  int64_t widest = 0;
  size_t start = 0;
  for (const int64_t rank : ranks) {
    const std::string term = left.substr(start, left.find(',', start) - start);
    start += term.size() + 1;
    const int64_t spare = std::clamp<int64_t>(rank - std::ssize(spelled_out(term, 0)), 0, kMaxRank);
    if (std::ssize(result.inputs.emplace_back(spelled_out(term, spare))) != rank) {
      fail("the term '{}' is not for an operand of rank {}", term, rank);
    }
    widest = std::max(widest, spare);
  }
  std::string all = join(result.inputs, "");
  if (arrow == std::string::npos) {
    // The ellipsis, and then the letters that appear once, in ASCII order.
    result.output = spelled_out(std::string(kEllipsis), widest);
    std::ranges::sort(all);
    for (const char label : all) {
      if (is_letter(label) && all.find(label) == all.rfind(label)) result.output += label;
    }
  } else {
    result.output = spelled_out(equation.substr(arrow + 2), widest);
  }
  for (const char label : result.output) {
    if (!all.contains(label) || std::ranges::count(result.output, label) > 1) {
      fail("the output's label '{}' must be in an operand, and appear once", std::string(1, label));
    }
  }
  return result;
}

std::vector<Operator> einsum() {
  return {{.name = "Einsum",
           .max_inputs = Operator::kVariadic,
           .attributes = {{"equation", ""}},
           .infer = infer_einsum,
           .reference = run_einsum}};
}

}  // namespace burnish::ops
