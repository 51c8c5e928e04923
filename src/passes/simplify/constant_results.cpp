#include "passes/simplify/constant_results.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "ir/computed_work.h"
#include "ir/evaluator.h"
#include "passes/simplify/rules.h"

namespace burnish::simplifying {
namespace {

// Results are computed at once below the first size, and where no recipe will do, within the next two.
constexpr double kTrivialBytes = 8 << 10;
constexpr double kMaxBytesRead = 2 << 20;
constexpr double kMaxBytesAtOnce = 32 << 20;
// What computing one recipe may hold in memory.
constexpr double kMaxBytesLater = 256 << 20;
constexpr int kMaxRecipeDepth = 6;
// The Builder computes a constant of this size as it is added.
constexpr int64_t kEagerConstantBytes = kMaxContents * sizeof(int64_t);

/// What it takes to compute constants. Bytes are reals, since hostile sizes may add up past any integer.
struct Effort {
  int depth = 0;
  double bytes_read = 0;  // Of stored constants.
  double bytes = 0;       // Read and made.

  void add(const Constant& constant);
};

void Effort::add(const Constant& constant) {
  Effort inner;
  std::visit(
      [&]<class Recipe>(const Recipe& recipe) {
        if constexpr (std::is_same_v<Recipe, recipe::Computed>) {
          for (const ConstantPtr& source : recipe.work->sources) {
            if (source) inner.add(*source);
          }
        } else if constexpr (requires { recipe.sources; }) {
          for (const ConstantPtr& source : recipe.sources) inner.add(*source);
        } else if constexpr (requires { recipe.source; }) {
          inner.add(*recipe.source);
        } else {
          inner.bytes_read = static_cast<double>(constant.size_bytes());
        }
      },
      constant.recipe());
  depth = std::max(depth, inner.depth + 1);
  bytes_read += inner.bytes_read;
  bytes += inner.bytes + static_cast<double>(constant.size_bytes());
}

/// Whether a node that its shape rule has accepted runs on any values.
bool cannot_fail(const Graph& graph, const Node& node) {
  static constexpr std::array<std::string_view, 11> kOps = {
      "Cast", "Concat", "ConstantOfShape", "Expand", "Range", "Slice", "Split", "Tile", "Trilu", "Where", "Transpose"};
  if (node.definition->kind == Operator::Kind::kView || std::ranges::count(kOps, node.op) > 0) return true;
  if (node.definition->kind != Operator::Kind::kElementwise && !node.op.starts_with("Reduce")) return false;
  return is_floating(graph.type(node.input(0)).dtype) || graph.type(node.output()).dtype == DType::kBool;
}

bool is_plain_number(DType dtype) { return bit_width(dtype) > 8 && is_real(dtype); }

/// A recipe that is computed a piece at a time, and so suits any size. Null if the node has none.
ConstantPtr streamed(const Graph& graph, const Node& node, const std::vector<ConstantPtr>& inputs) {
  const TensorType& type = graph.type(node.output());
  const ConstantPtr& data = inputs[0];
  if (node.definition->kind == Operator::Kind::kView && std::holds_alternative<recipe::Stored>(data->recipe())) {
    return Constant::reshaped(data, *extents_of(type.dims()));
  }
  if (node.is("Transpose") && type.rank() == 2 && node.attributes.integers("perm") != Integers{0, 1}) {
    return Constant::transposed(data);
  }
  // Casts between integers wrap and those to 8-bit floats have options, so only the operator gets them right.
  if (node.is("Cast") && is_floating(type.dtype) && is_plain_number(type.dtype))
    return Constant::cast(data, type.dtype);
  if (node.is("Concat")) {
    const int64_t axis = normalize_axis(node.attributes.integer("axis"), type.rank());
    if (axis == 0 || type.rank() == 2) return Constant::concatenated(inputs, axis);
  }
  return nullptr;
}

std::vector<ConstantPtr> computed_later(const Graph& graph, const Node& node, const std::vector<ConstantPtr>& inputs) {
  std::vector<ConstantPtr> results;
  const auto shared = std::make_shared<const Node>(node);
  for (size_t position = 0; position < node.outputs.size(); ++position) {
    const TensorType& type = graph.type(node.outputs[position]);
    const auto formula = [shared, position](std::span<const Tensor> sources, const TensorView& result) {
      const Tensor value = evaluate(*shared, {sources.begin(), sources.end()})[position];
      if (value.dtype != result.dtype || value.shape != result.shape)
        fail("{} gave another shape than it should", *shared);
      std::copy_n(value.bytes(), value.size_bytes(), result.bytes());
    };
    results.push_back(Constant::computed(type.dtype, *extents_of(type.dims()), inputs, formula));
  }
  return results;
}

std::vector<ConstantPtr> computed_now(const Node& node, const std::vector<ConstantPtr>& inputs) {
  std::vector<Tensor> tensors(node.definition->padded_input_count(inputs.size()));
  for (size_t position = 0; position < inputs.size(); ++position) {
    if (inputs[position]) tensors[position] = inputs[position]->materialize();
  }
  // Only now is a size known that depends on the data.
  std::vector<TensorView> outputs(node.outputs.size());
  infer_extents(*node.definition, node.attributes, std::vector<TensorView>(tensors.begin(), tensors.end()), outputs);
  double bytes = 0;
  for (const TensorView& output : outputs) bytes += static_cast<double>(output.size_bytes());
  if (bytes > kMaxBytesAtOnce) return {};
  std::vector<ConstantPtr> results;
  for (Tensor& result : evaluate(node, std::move(tensors))) results.push_back(Constant::of(std::move(result)));
  return results;
}

/// Whether the time that the node takes is about that of reading its operands and writing its results.
bool takes_linear_time(const Node& node) {
  return node.definition->kind != Operator::Kind::kGeneral || node.op.starts_with("Reduce") ||
         node.op.starts_with("Gather") || node.op.starts_with("Scatter") || node.is("Pad") || node.is("CumSum");
}

std::vector<ConstantPtr> results_or_failure(const Graph& graph, const Node& node,
                                            const std::vector<ConstantPtr>& inputs) {
  Effort effort;
  for (const ConstantPtr& input : inputs) {
    if (input) effort.add(*input);
  }
  bool may_wait = cannot_fail(graph, node) && effort.depth < kMaxRecipeDepth;
  for (const ValueId output : node.outputs) {
    const TensorType& type = graph.type(output);
    const auto extents = type.shape ? extents_of(*type.shape) : std::nullopt;
    const int64_t bytes = extents ? byte_size(type.dtype, extents->count()) : 0;
    may_wait = may_wait && bytes > kEagerConstantBytes;
    effort.bytes += static_cast<double>(bytes);
  }
  if (effort.bytes <= kTrivialBytes) return computed_now(node, inputs);
  if (may_wait) {
    if (const ConstantPtr recipe = streamed(graph, node, inputs)) return {recipe};
    if (effort.bytes <= kMaxBytesLater) return computed_later(graph, node, inputs);
  }
  const bool quick = (takes_linear_time(node) || cannot_fail(graph, node)) && effort.bytes_read <= kMaxBytesRead;
  return quick && effort.bytes <= kMaxBytesAtOnce ? computed_now(node, inputs) : std::vector<ConstantPtr>{};
}

}  // namespace

bool is_foldable(const Graph& graph, const Node& node) {
  if (node.definition == nullptr || node.definition->kind == Operator::Kind::kRandom || !node.blocks.empty()) {
    return false;
  }
  // Runtimes look for this node to run its reader in integers.
  if (node.is("DequantizeLinear")) return false;
  const auto whole_bytes = [&](ValueId value) { return !is_packed(graph.type(value).dtype); };
  return !node.inputs.empty() && std::ranges::all_of(node.inputs, whole_bytes) &&
         std::ranges::all_of(node.outputs, whole_bytes) && std::ranges::count(node.outputs, ValueId::kNone) == 0;
}

std::vector<ConstantPtr> constant_results(const Graph& graph, const Node& node,
                                          const std::vector<ConstantPtr>& inputs) {
  try {
    return results_or_failure(graph, node, inputs);
  } catch (const Error&) {
    return {};  // It may be in a branch that never runs. If it does run, that call reports it.
  }
}

bool may_compute_from(const Constant& constant) {
  Effort effort;
  effort.add(constant);
  return effort.depth < kMaxRecipeDepth && effort.bytes + static_cast<double>(constant.size_bytes()) <= kMaxBytesLater;
}

ValueId fold_small(Simplifier& s, const Node& node) {
  const Graph& graph = s.graph();
  std::vector<ConstantPtr> inputs;
  for (const ValueId input : node.inputs) {
    if (input != ValueId::kNone && !graph[input].constant) return ValueId::kNone;
    inputs.push_back(graph.constant(input));
  }
  const TensorType& type = graph.type(node.output());
  const auto extents = type.shape ? extents_of(*type.shape) : std::nullopt;
  if (!extents || byte_size(type.dtype, extents->count()) > kNodeBytes || !is_foldable(graph, node))
    return ValueId::kNone;
  const auto results = constant_results(graph, node, inputs);
  return results.empty() ? ValueId::kNone : s.constant(results[0]);
}

}  // namespace burnish::simplifying
