#include "passes/precision/narrow_forms.h"

#include <algorithm>

#include "ir/operator.h"

namespace burnish {
namespace {

constexpr size_t kAll = Operator::kVariadic;

struct Row {
  /// The first opsets with each type, or 7 (the oldest that is read) for an earlier one.
  int float16, bfloat16;
  size_t shared;
  std::string_view operators;
};

// test_half_precision.py reads these rows, and compares them with onnx.defs. Left out are the operators that take
// coordinates, frequencies or quantization scales in the type of their data.
constexpr Row kRows[] = {
    {7, 13, kAll,
     "Abs Add ArgMax ArgMin Cast Ceil Clip Concat DepthToSpace Div Exp Flatten Floor Gather Gemm Greater Hardmax "
     "Identity LRN Less Log LogSoftmax MatMul Max Mean Min Mul Neg Pad Reciprocal ReduceL1 ReduceL2 ReduceLogSum "
     "ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare Relu Reshape Shape Sigmoid "
     "Size Slice Softmax SpaceToDepth Split Sqrt Squeeze Sub Sum Tanh Tile Transpose Unsqueeze"},
    {7, 13, 1, "Dropout Resize"},
    {7, 14, kAll, "BatchNormalization"},
    {7, 15, kAll, "Pow"},
    {7, 16, kAll, "LeakyRelu PRelu"},
    {7, 22, kAll,
     "Acos Asin Atan AveragePool Conv ConvTranspose Cos Elu GRU GlobalAveragePool GlobalLpPool GlobalMaxPool "
     "HardSigmoid InstanceNormalization LSTM LpNormalization LpPool MaxPool RNN RandomNormal RandomNormalLike "
     "RandomUniform RandomUniformLike Selu Sin Softplus Softsign Tan"},
    {7, 24, kAll, "TopK"},
    {8, 13, kAll, "Expand"},
    {9, 13, kAll, "Erf IsNaN MeanVarianceNormalization NonZero Sign"},
    {9, 16, kAll, "Where"},
    {9, 20, kAll, "ConstantOfShape"},
    {9, 22, kAll, "Acosh Asinh Atanh Cosh EyeLike MaxUnpool Sinh"},
    {9, 28, kAll, "Compress"},
    {10, 13, kAll, "Mod"},
    {10, 22, kAll, "ThresholdedRelu"},
    {10, 28, kAll, "ReverseSequence"},
    {11, 13, kAll, "Equal GatherElements GatherND ScatterElements ScatterND"},
    {11, 22, kAll, "Round"},
    {12, 16, kAll, "GreaterOrEqual LessOrEqual"},
    {12, 28, kAll, "Einsum"},
    {14, 14, kAll, "CumSum Trilu"},
    {14, 22, kAll, "HardSwish"},
    {15, 22, kAll, "Bernoulli"},
    {16, 22, 1, "GridSample"},
    {18, 18, kAll, "CenterCropPad Col2Im GroupNormalization"},
    {18, 22, kAll, "Mish"},
    {20, 20, kAll, "Gelu IsInf"},
    {23, 23, kAll, "ai.onnx.Attention RMSNormalization RotaryEmbedding"},
    {24, 24, kAll, "Swish TensorScatter"},
    {27, 27, kAll, "CausalConvWithState"},
    {28, 28, kAll, "Celu SwiGLU"},
    {29, 29, kAll, "Expm1 GeGLU GroupedMatMul Log1p"},
};

constexpr int kFirstWithLayerNormalization = 17;
constexpr std::string_view kFusedOperators =
    "com.microsoft.Attention com.microsoft.BiasAdd com.microsoft.BiasGelu com.microsoft.BiasSplitGelu "
    "com.microsoft.FastGelu com.microsoft.Gelu com.microsoft.MultiHeadAttention com.microsoft.NhwcConv "
    "com.microsoft.QuickGelu com.microsoft.RotaryEmbedding com.microsoft.SkipLayerNormalization "
    "com.microsoft.SkipSimplifiedLayerNormalization";

}  // namespace

std::optional<NarrowForm> narrow_form_of(const Node& node, DType dtype) {
  if (node.is("LayerNormalization")) return NarrowForm{kFirstWithLayerNormalization, kAll, true};
  // Its gamma and beta stay float32, as the kernel of CUDA and ROCm reads no other type.
  if (node.is("com.microsoft.GroupNorm")) return NarrowForm{0, 1, true};
  if (is_among(node, kFusedOperators) || is_among(node, "Attention GroupNorm LayerNorm Linear RMSNorm Silu"))
    return NarrowForm{0, kAll, true};
  const auto* row = std::ranges::find_if(kRows, [&](const Row& each) { return is_among(node, each.operators); });
  if (row == std::end(kRows)) return std::nullopt;
  return NarrowForm{dtype == DType::kFloat16 ? row->float16 : row->bfloat16, row->shared};
}

Values shared_operands(const Graph& graph, const Node& node, const NarrowForm& form) {
  Values operands;
  for (const ValueId input : std::span(node.inputs).first(std::min(form.shared, node.inputs.size()))) {
    if (graph.type(input).dtype == DType::kFloat32) operands.push_back(input);
  }
  return operands;
}

bool is_among(const Node& node, std::string_view names) {
  if (node.definition == nullptr) return false;
  for (size_t at = names.find(node.op); at != std::string_view::npos; at = names.find(node.op, at + 1)) {
    const size_t end = at + node.op.size();
    if ((at == 0 || names[at - 1] == ' ') && (end == names.size() || names[end] == ' ')) return true;
  }
  return false;
}

bool is_product(const Node& node) {
  return is_among(node,
                  "Attention Conv ConvTranspose Einsum GRU Gemm GroupedMatMul LSTM Linear MatMul RNN ai.onnx.Attention "
                  "com.microsoft.Attention com.microsoft.MultiHeadAttention com.microsoft.NhwcConv");
}

bool is_weight_matrix(const Graph& graph, ValueId value) {
  const ConstantPtr constant = graph.constant(value);
  return constant && std::ranges::count_if(constant->shape(), [](int64_t size) { return size > 1; }) >= 2;
}

}  // namespace burnish
