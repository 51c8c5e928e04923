#include "passes/precision/onnx_int8.h"

#include <algorithm>

#include "ir/rewriter.h"
#include "passes/precision/int8_region.h"

namespace burnish {
namespace {

constexpr ValueId kNone = ValueId::kNone;
constexpr std::string_view kProducts[] = {"Conv", "ConvTranspose", "Gemm", "Linear", "MatMul"};
constexpr std::string_view kMovements[] = {"Flatten", "MaxPool",   "Reshape",  "Slice",
                                           "Squeeze", "Transpose", "Unsqueeze"};

std::vector<float> times(std::vector<float> numbers, std::span<const float> factors) {
  std::ranges::transform(numbers, factors, numbers.begin(), std::multiplies());
  return numbers;
}

class Int8Rewriter {
 public:
  Int8Rewriter(const Graph& graph, std::span<const Layer* const> chosen, Int8Form form,
               const Int8Statistics& statistics, Int8Store& store)
      : b_(graph), graph_(graph), form_(form), statistics_(statistics), store_(store) {
    for (const Layer* layer : chosen) {
      for (const Node* node : layer->nodes) layers_[node] = layer;
    }
    if (form != Int8Form::kDynamic) region_ = int8_region(graph, b_.usage(), chosen);
  }

  Graph run() {
    return b_.sweep([&](Rewriter&, const Node& node) { return apply(node); });
  }

 private:
  /// A value of the new graph in uint8.
  struct Bytes {
    ValueId value;
    Int8Grid grid;
  };

  bool apply(const Node& node) {
    if (const auto member = region_.find(&node); member != region_.end()) {
      const Bytes result = node.is("Conv") ? convolve(node, grid_of(member->second)) : carry(node, member->second);
      bytes_.emplace(member->second, result);
      b_.replace(member->second, widened(result, member->second));
      return true;
    }
    if (!node.outputs.empty() && bytes_.contains(node.output())) return true;  // A clamp that a range has done.
    const auto layer = layers_.find(&node);
    if (layer == layers_.end() || node.is("Conv")) return false;
    b_.replace(node.output(), node.is("Gather") ? look_up(node) : multiply(node, *layer->second));
    return true;
  }

  // Directly, or through the nodes that ONNX Runtime moves a DequantizeLinear past.
  bool reaches_fp32_product(ValueId value) const {
    return std::ranges::any_of(b_.usage().readers(value), [&](const Node* reader) {
      if (region_.contains(reader) || layers_.contains(reader)) return false;
      if (std::ranges::count(kProducts, reader->op) > 0) return true;
      return std::ranges::count(kMovements, reader->op) > 0 && reaches_fp32_product(reader->output());
    });
  }

  // As it loads a file, ONNX Runtime rounds the weights of a product that is between a DequantizeLinear and a
  // QuantizeLinear, with one scale and no bound on pairs. So one that is to stay in fp32 gets the arithmetic spelled
  // out.
  ValueId widened(const Bytes& bytes, ValueId stands_for) {
    if (!reaches_fp32_product(stands_for)) return bytes.grid.dequantize(b_, bytes.value);
    const ValueId steps =
        b_.op("Sub", {b_.cast(bytes.value, DType::kFloat32), b_.scalar(bytes.grid.zero, DType::kFloat32)});
    return b_.op("Mul", {steps, bytes.grid.scale_in(b_)});
  }

  ValueId weights_in(const Node& node, const Int8Operands& operands) {
    const std::string& name = graph_[node.inputs[node.is("Gather") ? 0 : 1]].name;
    return b_.constant(operands.weights, name.empty() ? name : name + "_quantized");
  }

  ValueId scales_in(const std::vector<float>& scales) {
    return store_.types().scaling.per_channel ? floats_in(b_, scales) : b_.scalar(scales.front(), DType::kFloat32);
  }

  int weight_zero() const { return store_.types().weights == DType::kUint8 ? kUnsignedWeightZero : 0; }

  // ONNX Runtime fuses a Gemm or a Conv only where they are spelled out.
  ValueId zero_points(const Int8Operands& operands, bool levelled = false) {
    const IntegerTypes& types = store_.types();
    if (!types.scaling.per_channel && !levelled) return b_.scalar(weight_zero(), types.weights);
    const Tensor zeros = Tensor::of({std::ssize(operands.scales)}, std::vector(operands.scales.size(), weight_zero()));
    return b_.constant(Constant::of(Tensor::cast_of(zeros, types.weights)));
  }

  Int8Grid grid_over(ValueRange range) const {
    return Int8Grid::over(range, std::numeric_limits<float>::infinity(), store_.types());
  }

  ValueId dequantized_weights(const Node& node, const Int8Operands& operands) {
    return b_.op("DequantizeLinear", {weights_in(node, operands), scales_in(operands.scales), zero_points(operands)},
                 {{"axis", node.is("Conv") ? 0 : 1}});
  }

  ValueId dequantized_bias(const Int8Operands& operands) {
    if (!operands.bias) return kNone;
    return b_.op("DequantizeLinear", {b_.constant(operands.bias), scales_in(operands.bias_scales)}, {{"axis", 0}});
  }

  // A DequantizeLinear with a scale for each row would have to widen the whole table on every call.
  ValueId look_up(const Node& node) {
    const Int8Operands& table = store_.of(node);
    ConstantPtr& scales = table_scales_[node.inputs[0]];
    if (!scales) scales = Constant::of(Tensor::of<float>({std::ssize(table.scales), 1}, table.scales));
    const ValueId indices = b_.mapped(node.inputs[1]);
    const ValueId rows = b_.cast(b_.op("Gather", {weights_in(node, table), indices}), DType::kFloat32);
    return b_.op("Mul", {rows, b_.op("Gather", {b_.constant(scales), indices})});
  }

  ValueId multiply(const Node& node, const Layer& layer) {
    static const Int8Scaling kUnmeasured;
    const bool measured = form_ != Int8Form::kDynamic || statistics_.inputs.contains(layer.input);
    const Int8Scaling& scaling = measured ? statistics_.inputs.at(layer.input) : kUnmeasured;
    ValueId& x = levelled_.try_emplace(layer.input, kNone).first->second;
    if (x == kNone) x = levelled(layer, scaling.factors);
    switch (form_) {
      case Int8Form::kQdq: return qdq_product(node, x, scaling);
      case Int8Form::kQOperator: return with_bias(node, qlinear_product(node, x, scaling));
      case Int8Form::kDynamic: break;
    }
    return with_bias(node, dynamic_product(node, x, scaling));
  }

  // A norm that only this layer reads takes the factors into its own weights.
  ValueId levelled(const Layer& layer, const std::vector<float>& factors) {
    if (factors.empty()) return b_.mapped(layer.input);
    const Node* norm = b_.usage().producer(layer.input);
    const auto is_vector = [&](ValueId value) {
      const ConstantPtr constant = graph_.constant(value);
      return constant && constant->dtype() == DType::kFloat32 && constant->shape() == Extents{std::ssize(factors)};
    };
    if (norm == nullptr || (!norm->is("LayerNorm") && !norm->is("RMSNorm")) ||
        b_.usage().use_count(layer.input) != std::ssize(layer.nodes) ||
        !std::all_of(norm->inputs.begin() + 1, norm->inputs.end(), is_vector)) {
      return b_.op("Mul", {b_.mapped(layer.input), floats_in(b_, factors)});
    }
    Values inputs = b_.mapped(norm->inputs);
    for (size_t position = 1; position < inputs.size(); ++position) {
      inputs[position] = floats_in(b_, times(floats_of(*graph_.constant(norm->inputs[position])), factors));
    }
    return b_.op(norm->op, inputs, norm->attributes);
  }

  ValueId with_bias(const Node& node, ValueId product) {
    return node.input(2) == kNone ? product : b_.op("Add", {product, b_.mapped(node.inputs[2])});
  }

  // The result stays in fp32, which spares it a rounding.
  ValueId qdq_product(const Node& node, ValueId x, const Int8Scaling& scaling) {
    const Int8Grid grid = grid_over(scaling.range);
    const TensorType& type = graph_.type(node.inputs[0]);
    // ONNX Runtime makes a Gemm of these, which it runs in integers only with a bias of int32.
    const bool as_gemm = type.rank() == 2 || extents_of(type.dims()).has_value();
    const Int8Operands& operands = store_.of(node, scaling.factors, as_gemm ? grid.scale : 0);
    const ValueId input = grid.dequantize(b_, grid.quantize(b_, x));
    const ValueId weights = dequantized_weights(node, operands);
    if (type.rank() == 2) return b_.op("Gemm", {input, weights, dequantized_bias(operands)});
    const ValueId product = b_.op("MatMul", {input, weights});
    return operands.bias ? b_.op("Add", {product, dequantized_bias(operands)}) : with_bias(node, product);
  }

  // The result has one range, so the weights' scales level its channels, and a Mul restores them.
  ValueId qlinear_product(const Node& node, ValueId x, const Int8Scaling& scaling) {
    const Int8Scaling& product = statistics_.products.at(node.output());
    const Int8Grid in = grid_over(scaling.range);
    const Int8Grid out = grid_over(product.range);
    const Int8Operands& operands = store_.of(node, scaling.factors);
    const ValueId bytes =
        b_.op("QLinearMatMul", {in.quantize(b_, x), in.scale_in(b_), in.zero_in(b_), weights_in(node, operands),
                                floats_in(b_, times(operands.scales, product.factors)), zero_points(operands, true),
                                out.scale_in(b_), out.zero_in(b_)});
    const ValueId result = widened({bytes, out}, node.output());
    if (product.factors.empty()) return result;
    std::vector<float> inverses = product.factors;
    for (float& factor : inverses) factor = 1 / factor;
    return b_.op("Mul", {result, floats_in(b_, inverses)});
  }

  ValueId dynamic_product(const Node& node, ValueId x, const Int8Scaling& scaling) {
    const Int8Operands& operands = store_.of(node, scaling.factors);
    const Values input = b_.node(*find_operator("DynamicQuantizeLinear"), {x}, {}, {}, 3);
    const ValueId sums = b_.op("MatMulInteger", {input[0], weights_in(node, operands), input[2],
                                                 b_.scalar(weight_zero(), store_.types().weights)});
    return b_.op("Mul", {b_.cast(sums, DType::kFloat32), b_.op("Mul", {input[1], scales_in(operands.scales)})});
  }

  Int8Grid grid_of(ValueId value) {
    const Node* producer = b_.usage().producer(value);
    IntegerTypes types = store_.types();
    // A symmetric grid would let through what a clamp cuts off.
    if (producer != nullptr && (producer->is("Relu") || producer->is("Clip"))) types.symmetric_activations = false;
    return Int8Grid::over(statistics_.ranges.at(value), ceiling_of(graph_, producer), types);
  }

  Bytes bytes_of(ValueId value) {
    if (const auto made = bytes_.find(value); made != bytes_.end()) return made->second;
    const Int8Grid grid = grid_of(value);
    return {grid.quantize(b_, b_.mapped(value)), grid};
  }

  Bytes convolve(const Node& node, const Int8Grid& out) {
    const auto [x, in] = bytes_of(node.inputs[0]);
    const Int8Operands& operands = store_.of(node, {}, in.scale);
    if (form_ == Int8Form::kQdq) {
      const Values inputs = {in.dequantize(b_, x), dequantized_weights(node, operands), dequantized_bias(operands)};
      return {out.quantize(b_, b_.op("Conv", inputs, node.attributes)), out};
    }
    const Values inputs = {x,
                           in.scale_in(b_),
                           in.zero_in(b_),
                           weights_in(node, operands),
                           scales_in(operands.scales),
                           zero_points(operands),
                           out.scale_in(b_),
                           out.zero_in(b_),
                           operands.bias ? b_.constant(operands.bias) : kNone};
    return {b_.op("QLinearConv", inputs, node.attributes), out};
  }

  Bytes carry(const Node& node, ValueId result) {
    const auto run_on = [&](const Values& inputs) {
      return b_.node(*node.definition, inputs, node.attributes, {}, 1).front();
    };
    const Bytes& first = bytes_.at(node.inputs[0]);
    if (node.is("MaxPool") && form_ == Int8Form::kQOperator) return {run_on({first.value}), first.grid};
    const Int8Grid grid = node.is("MaxPool") ? first.grid : grid_of(result);
    Values inputs = node.inputs;
    for (ValueId& input : inputs) input = bytes_.at(input).grid.dequantize(b_, bytes_.at(input).value);
    return {grid.quantize(b_, run_on(inputs)), grid};
  }

  Rewriter b_;
  const Graph& graph_;
  Int8Form form_;
  const Int8Statistics& statistics_;
  Int8Store& store_;
  Int8Region region_;
  std::map<const Node*, const Layer*> layers_;
  /// These three are by the source's values.
  std::map<ValueId, Bytes> bytes_;
  std::map<ValueId, ValueId> levelled_;
  std::map<ValueId, ConstantPtr> table_scales_;
};

}  // namespace

Graph to_onnx_int8(const Graph& graph, std::span<const Layer* const> chosen, Int8Form form,
                   const Int8Statistics& statistics, Int8Store& store) {
  return Int8Rewriter(graph, chosen, form, statistics, store).run();
}

}  // namespace burnish
