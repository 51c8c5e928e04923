#include "targets/tables/operands.h"

namespace burnish::tables {

const Table& cpu() {
  static const Table kTable = {
      .name = "cpu",
      .provider = "CPUExecutionProvider",
      .widens_fp16 = true,
      .bf16_operators = names_in(
          "BitCast Cast CastLike Celu Compress Concat ConcatFromSequence Einsum Flatten Gather GatherElements GatherND "
          "Identity If IsInf IsNaN LayerNormalization Loop OneHot Optional OptionalHasElement Pad RandomNormalLike "
          "RandomUniformLike Reshape ReverseSequence Scan ScatterElements ScatterND SequenceConstruct SequenceInsert "
          "Shape Shrink Sign Slice Split SplitToSequence Squeeze TensorScatter Transpose Unique Unsqueeze"),
      .capabilities = {
          {"com.microsoft.Attention", {kFloat32}, kFusing, {unset("do_rotary"), at_most(rank(attention::kMask), 3)}},
          // Fused, it gains nothing here, and crashes 1.20 on an empty batch.
          {"com.microsoft.MultiHeadAttention", {kFloat32}, kRunning, {multi_head::not_packed()}},
          {"com.microsoft.GroupQueryAttention", {kFloat32, kFloat16}, kRunning, {grouped_query::whole_vectors()}},
          {.op = "ai.onnx.Attention", .dtypes = {kFloat32, kFloat16}, .since = 23},
          {"com.microsoft.RotaryEmbedding", {kFloat32, kFloat16}, kFusing},
          {.op = "RotaryEmbedding", .dtypes = {kFloat32, kFloat16}, .since = 23},

          {"com.microsoft.EmbedLayerNormalization", {kFloat32}},
          // In 1.32 it takes three times as long as the Adds and the LayerNormalization.
          {"com.microsoft.SkipLayerNormalization",
           {kFloat32, kFloat16, kBFloat16, kFloat64},
           kRunning,
           {skip_layer_norm::of_rows()}},
          {"com.microsoft.SkipSimplifiedLayerNormalization",
           {kFloat32, kFloat16, kBFloat16, kFloat64},
           kRunning,
           {skip_layer_norm::of_rows()}},
          {"SimplifiedLayerNormalization", {kFloat32, kFloat16, kBFloat16, kFloat64}},
          {.op = "RMSNormalization", .dtypes = {kFloat32, kFloat16, kFloat64}, .since = 23},

          {"com.microsoft.Gelu", {kFloat32}, kFusing},
          {"com.microsoft.FastGelu", {kFloat32}, kFusing},
          {"com.microsoft.BiasGelu", {kFloat32}, kFusing},
          {"com.microsoft.QuickGelu", {kFloat32}},

          {"com.microsoft.FusedConv", {kFloat32}},
          {"com.microsoft.FusedGemm", {kFloat32}},
          {"com.microsoft.FusedMatMul", {kFloat32, kFloat64}},

          {"com.microsoft.MatMulNBits", {kFloat32, kFloat16}, kRunning, {n_bits::bits({2, 4, 8})}},
          {"com.microsoft.GatherBlockQuantized", {kFloat32, kFloat16}},
          {"com.microsoft.DynamicQuantizeMatMul", {kFloat32}},
          {"com.microsoft.MatMulIntegerToFloat", {kFloat32}},
          {"com.microsoft.QAttention", {kUint8}},
          {"com.microsoft.QGemm", {kUint8, kInt8}},
          {"com.microsoft.QuantizeLinear", {kFloat32}},
          {"com.microsoft.DequantizeLinear", {kFloat32}},
          {"com.microsoft.QLinearAdd", {kUint8, kInt8}},
          {"com.microsoft.QLinearMul", {kUint8, kInt8}},
          {"com.microsoft.QLinearAveragePool", {kUint8, kInt8}},
          {"com.microsoft.QLinearGlobalAveragePool", {kUint8, kInt8}},
          {"com.microsoft.QLinearConcat", {kUint8, kInt8}},
          {"com.microsoft.QLinearLeakyRelu", {kUint8, kInt8}},
          {"com.microsoft.QLinearSigmoid", {kUint8, kInt8}},
          {"com.microsoft.QLinearSoftmax", {kUint8, kInt8}},
          {"com.microsoft.QLinearWhere", {kUint8, kInt8}},
      }};
  return kTable;
}

}  // namespace burnish::tables
