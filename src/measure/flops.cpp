#include "measure/flops.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "ir/operator.h"
#include "ir/ops/ort_quantized.h"
#include "passes/decompose.h"

namespace burnish {
namespace {

// The operand that holds the weights, or the right-hand matrix.
const std::map<std::string_view, size_t> kProducts = {
    {"Conv", 1},          {"ConvInteger", 1},     {"ConvTranspose", 1},  {"Einsum", 1},
    {"Gemm", 1},          {"MatMul", 1},          {"MatMulInteger", 1},  {"QLinearConv", 3},
    {"QLinearMatMul", 3}, {"QuantizedLinear", 1}, {ops::kMatMulNBits, 1}};

// Each of these fails where a size is not known.
double elements(const TensorType& type, int64_t first_axis = 0) {
  double count = 1;
  for (int64_t axis = first_axis; axis < type.rank(); ++axis) count *= type.fixed(axis);
  return count;
}

// One for each combination of the letters, where some letter is summed over.
double einsum_multiply_adds(const Graph& graph, const Node& node) {
  std::string equation = node.attributes.string("equation");
  std::erase(equation, ' ');
  if (node.inputs.size() == 1) return 0;
  if (node.inputs.size() > 2 || !equation.contains("->") || equation.contains('.'))
    fail("the order of its sums is open");
  const std::string_view kept = std::string_view(equation).substr(equation.find("->"));
  std::map<char, int64_t> summed;
  int64_t axis = 0;
  size_t operand = 0;
  for (const char letter : equation.substr(0, equation.find("->"))) {
    if (letter == ',') {
      ++operand;
      axis = 0;
    } else if (const int64_t size = graph.type(node.input(operand)).fixed(axis++); !kept.contains(letter)) {
      summed[letter] = std::max(summed[letter], size);
    }
  }
  double count = summed.empty() ? 0 : elements(graph.type(node.output()));
  for (const auto& [letter, size] : summed) count *= size;
  return count;
}

double multiply_adds(const Graph& graph, const Node& node) {
  if (node.is("Einsum")) return einsum_multiply_adds(graph, node);
  const TensorType& x = graph.type(node.input(0));
  const TensorType& weight = graph.type(node.input(kProducts.at(node.op)));
  if (node.is("ConvTranspose")) return elements(x) * elements(weight, 1);
  const double outputs = elements(graph.type(node.output()));
  if (node.op.contains("Conv")) return outputs * elements(weight, 1);
  return outputs * x.fixed(node.is("Gemm") && node.attributes.integer("transA") != 0 && x.rank() > 1 ? -2 : -1);
}

class Counter {
 public:
  explicit Counter(const Graph& graph) : graph_(graph) {}

  double of(const Block& block) {
    double count = 0;
    for (const Node& node : block.nodes) count += of(node);
    return count;
  }

  std::vector<std::string> gaps() const { return {gaps_.begin(), gaps_.end()}; }

 private:
  double of(const Node& node) {
    if (!node.blocks.empty()) return of_blocks(node);
    if (node.definition == nullptr) {
      gaps_.insert(text("the operator {} is not known", node.op));
      return 0;
    }
    try {
      if (kProducts.contains(node.op)) return 2 * multiply_adds(graph_, node);
      if (!node.op.contains("Attention") && !node.op.contains("MatMul") && !node.is("Linear")) {
        if (node.is("LSTM") || node.is("GRU") || node.is("RNN")) gaps_.insert(text("{} is not counted", node.op));
        return 0;
      }
    } catch (const Error&) {
      return unknown_size(node);
    }
    return unknown_size(node);  // It did not decompose.
  }

  double unknown_size(const Node& node) {
    gaps_.insert(text("a size of {} is not known before it runs", node.op));
    return 0;
  }

  double of_blocks(const Node& node) {
    std::vector<double> counts;
    counts.reserve(node.blocks.size());
    for (const Block& block : node.blocks) counts.push_back(of(block));
    const auto [least, most] = std::ranges::minmax(counts);
    if (node.is("If") && least < most) gaps_.insert("the cheaper branch of an If is counted");
    if (!node.is("If") && most > 0) gaps_.insert(text("the body of a {} is counted once", node.op));
    return least;
  }

  const Graph& graph_;
  std::set<std::string> gaps_;
};

}  // namespace

Flops count_flops(const Graph& graph) {
  const Graph plain = decompose(graph, [](const Graph&, const Node& node) { return kProducts.contains(node.op); });
  Counter counter(plain);
  const double count = counter.of(plain.body);
  return {count, counter.gaps()};
}

}  // namespace burnish
