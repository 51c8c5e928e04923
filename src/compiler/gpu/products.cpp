#include "compiler/gpu/lowering.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "compiler/einsum_lowering.h"
#include "compiler/gpu/ops.h"
#include "ir/ops/attention.h"
#include "ir/ops/normalization.h"
#include "runtime/gpu/source.h"

namespace burnish {
namespace {

constexpr ValueId kNone = ValueId::kNone;

class ProductLowering {
 public:
  explicit ProductLowering(const Graph& graph) : graph_(graph), b_(graph) {}

  Graph run() {
    return b_.sweep([&](Rewriter&, const Node& node) {
      const ValueId result = lower(node);
      if (result != kNone) b_.replace(node, {result});
      return result != kNone;
    });
  }

 private:
  ValueId lower(const Node& node) {
    if (node.is("Linear")) return b_.node(gpu_ops::product(), b_.mapped(node.inputs))[0];
    if (node.is("Attention")) return attend(node);
    if (!node.is("MatMul") && !node.is("Gemm")) return kNone;
    const auto suits = [&](ValueId value) {
      return gpu::is_device_float(graph_.type(value).dtype) && graph_.type(value).shape;
    };
    if (!suits(node.inputs[0]) || !suits(node.inputs[1]) || !suits(node.output())) return kNone;
    return node.is("Gemm") ? general_product(node) : multiply(node.inputs[0], node.inputs[1]);
  }

  // With its last two axes swapped.
  ValueId turned(ValueId value) {
    const int64_t rank = graph_.type(value).rank();
    if (const ConstantPtr matrix = graph_.constant(value); matrix && rank == 2) {
      ConstantPtr& known = turned_[matrix];
      if (!known) known = Constant::transposed(matrix);
      return b_.constant(known);
    }
    Integers order(rank);
    std::iota(order.begin(), order.end(), 0);
    const Node* earlier = b_.usage().producer(value, "Transpose");
    if (earlier != nullptr && !earlier->attributes.integers("perm").empty()) {
      order = earlier->attributes.integers("perm");
      value = earlier->inputs[0];
    }
    std::swap(order[rank - 2], order.back());
    return std::ranges::is_sorted(order) ? b_.mapped(value) : b_.op("Transpose", {b_.mapped(value)}, {{"perm", order}});
  }

  ValueId multiply(ValueId left, ValueId right) {
    const bool left_is_vector = graph_.type(left).rank() == 1;
    const bool right_is_vector = graph_.type(right).rank() == 1;
    const ValueId product =
        b_.node(gpu_ops::product(), {left_is_vector ? b_.unsqueeze(b_.mapped(left), {0}) : b_.mapped(left),
                                     right_is_vector ? b_.unsqueeze(b_.mapped(right), {0}) : turned(right)})[0];
    Integers added;
    if (left_is_vector) added.push_back(-2);
    if (right_is_vector) added.push_back(-1);
    return added.empty() ? product : b_.op("Squeeze", {product, b_.integers(added)});
  }

  ValueId general_product(const Node& gemm) {
    const Attributes& attributes = gemm.attributes;
    const auto times = [&](ValueId value, std::string_view name) {
      return attributes.real(name) == 1 ? value
                                        : b_.op("Mul", {value, b_.scalar(attributes.real(name), b_.type(value).dtype)});
    };
    const ValueId left = attributes.integer("transA") != 0 ? turned(gemm.inputs[0]) : b_.mapped(gemm.inputs[0]);
    const ValueId right = attributes.integer("transB") != 0 ? b_.mapped(gemm.inputs[1]) : turned(gemm.inputs[1]);
    const ValueId product = times(b_.node(gpu_ops::product(), {left, right})[0], "alpha");
    return gemm.input(2) == kNone || attributes.real("beta") == 0
               ? product
               : b_.op("Add", {product, times(b_.mapped(gemm.inputs[2]), "beta")});
  }

  // Null unless `value` comes from a Linear with constants, and nothing else reads it.
  const Node* projection_of(ValueId value) const {
    const Node* linear = b_.usage().sole_producer(value, "Linear");
    const bool is_settled = linear != nullptr && graph_.constant(linear->inputs[1]) &&
                            (linear->input(2) == kNone || graph_.constant(linear->input(2)));
    return is_settled ? linear : nullptr;
  }

  // A bias that is absent is zeros.
  ValueId joined(std::span<const Node* const> linears, size_t operand) {
    if (std::ranges::all_of(linears, [&](const Node* linear) { return linear->input(operand) == kNone; })) return kNone;
    std::vector<ConstantPtr> parts;
    for (const Node* linear : linears) {
      const TensorType& weights = graph_.type(linear->inputs[1]);
      const ConstantPtr own = graph_.constant(linear->input(operand));
      const ValueId zeros = own ? kNone : ops::filled(b_, weights.fixed(0), 0, weights.dtype);
      parts.push_back(own ? own : b_.graph().constant(zeros));
    }
    return b_.constant(Constant::concatenated(std::move(parts), 0));
  }

  // The key and the value, and the query if it has their input too. Gives the column at which each starts.
  Integers merge_projections(const Node& attention, Values& inputs) {
    Integers starts(3);
    const Node* key = projection_of(attention.inputs[ops::kKey]);
    std::vector<const Node*> linears;
    std::vector<size_t> operands;
    for (const size_t operand : {ops::kQuery, ops::kKey, ops::kValue}) {
      const Node* linear = projection_of(attention.inputs[operand]);
      if (key == nullptr || linear == nullptr || linear->inputs[0] != key->inputs[0] ||
          graph_.type(linear->output()).rank() != 3)
        continue;
      linears.push_back(linear);
      operands.push_back(operand);
    }
    if (linears.size() < 2) return starts;
    const ValueId all =
        b_.node(gpu_ops::product(), {b_.mapped(key->inputs[0]), joined(linears, 1), joined(linears, 2)})[0];
    for (int64_t column = 0; const size_t operand : operands) {
      inputs[operand] = all;
      starts[operand] = std::exchange(column, column + graph_.type(attention.inputs[operand]).fixed(-1));
    }
    return starts;
  }

  ValueId attend(const Node& node) {
    const auto type = [&](size_t input) -> const TensorType& { return graph_.type(node.inputs[input]); };
    const ops::HeadSizes sizes = ops::head_sizes(node.attributes, type(0), type(1), type(2));
    Values inputs = b_.mapped(node.inputs);
    inputs.resize(ops::kAttentionInputs, kNone);
    if (ValueId& mask = inputs[ops::kKeyMask]; mask != kNone) {
      mask = ops::mask_to_bias(b_, mask, node.attributes.real("mask_fill"), DType::kFloat32);
    }
    Attributes attributes = node.attributes;
    attributes.set("starts", merge_projections(node, inputs));
    attributes.set("kv_heads", sizes.kv_heads);
    attributes.set("key_size", sizes.key_size);
    attributes.set("value_size", sizes.value_size);
    return b_.node(gpu_ops::attention(), inputs, attributes)[0];
  }

  const Graph& graph_;
  Rewriter b_;
  std::map<ConstantPtr, ConstantPtr> turned_;
};

bool einsum_as_matmul(Rewriter& b, const Node& node) {
  const ValueId result = lower_einsum(b, node);
  if (result != kNone) b.replace(node, {result});
  return result != kNone;
}

}  // namespace

Graph lower_gpu_products(const Graph& graph) {
  const Graph with_matmuls = rewrite(graph, &einsum_as_matmul);
  return ProductLowering(with_matmuls).run();
}

}  // namespace burnish
