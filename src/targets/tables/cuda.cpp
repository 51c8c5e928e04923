#include "targets/tables/operands.h"

namespace burnish::tables {

const Table& cuda() {
  using namespace multi_head;
  static const Table kTable = {
      .name = "cuda",
      .provider = "CUDAExecutionProvider",
      .vendor = Vendor::kNvidia,
      .preferred_precision = "fp16",
      .last_whole_opset = 18,
      // By default, sm_80 and later round the operands of fp32 products to ten bits.
      .settings = {{Setting::Of::kProvider, "use_tf32", "0", "fp32"},
                   // All but the newest releases otherwise sum the squares of SkipLayerNormalization in fp16.
                   {Setting::Of::kProvider, "enable_skip_layer_norm_strict_mode", "1", "fp16"}},
      .bf16_operators = names_in(
          "Abs Add ArgMax ArgMin AveragePool Conv Cos DeformConv Div Dropout Erf Exp Expand Gelu Gemm HardSigmoid "
          "HardSwish LpNormalization MatMul Max Min Mod Mul Neg Pow ReduceMean ReduceSum Relu RoiAlign Sigmoid Sin "
          "Size "
          "Softmax Softplus Softsign Sqrt Sub Sum Tanh Tile TopK Trilu Where"),
      .capabilities = {
          {"com.microsoft.Attention", {kFloat32, kFloat16, kBFloat16}, kFusing},
          {.op = "com.microsoft.MultiHeadAttention",
           .dtypes = {kFloat32, kFloat16, kBFloat16},
           .worth = kFusing,
           .needs = {for_packed_qkv({without(kPast), without(kPresent)}),
                     for_packed_kv({without(kProjectionBias), without(kPast), without(kPresent)})},
           // Only the fused kernels read packed operands in place. The oldest releases refuse `unidirectional`.
           .gains = {for_packed_qkv({typed(kQuery, {kFloat16}), multiple_of(head_size(), 8)}),
                     for_packed_kv({typed(kQuery, {kFloat16}), multiple_of(head_size(), 8)}), unset("unidirectional")}},
          {"com.microsoft.GroupQueryAttention",
           {kFloat16, kBFloat16},
           kRunning,
           {grouped_query::whole_vectors(), in_older_releases(without(grouped_query::kBias))}},
          {"com.microsoft.PackedAttention", {kFloat32, kFloat16}},
          {"com.microsoft.PackedMultiHeadAttention", {kFloat32, kFloat16}},
          {.op = "ai.onnx.Attention",
           .dtypes = {kFloat32, kFloat16, kBFloat16},
           .needs = {in_older_releases(unset("qk_matmul_output_mode"))},
           .since = 24},
          {"com.microsoft.RotaryEmbedding", {kFloat32, kFloat16, kBFloat16}, kFusing},
          {.op = "RotaryEmbedding", .dtypes = {kFloat32, kFloat16, kBFloat16}, .since = 23},

          {"com.microsoft.EmbedLayerNormalization", {kFloat32, kFloat16}},
          {"com.microsoft.SkipLayerNormalization",
           {kFloat32, kFloat16, kBFloat16},
           kFusing,
           {skip_layer_norm::of_rows()}},
          {"com.microsoft.SkipSimplifiedLayerNormalization",
           {kFloat32, kFloat16, kBFloat16},
           kFusing,
           {skip_layer_norm::of_rows()}},
          {"SimplifiedLayerNormalization", {kFloat32, kFloat16, kBFloat16, kFloat64}, kFusing},
          {.op = "RMSNormalization", .dtypes = {kFloat32, kFloat16, kBFloat16, kFloat64}, .since = 23},
          {"com.microsoft.GroupNorm", {kFloat32, kFloat16}, kFusing, group_norm::of_cuda_kernel()},
          {"com.microsoft.SkipGroupNorm", {kFloat32, kFloat16}, kFusing, group_norm::of_cuda_kernel()},

          {"com.microsoft.Gelu", {kFloat32, kFloat16, kBFloat16, kFloat64}, kFusing},
          {"com.microsoft.FastGelu", {kFloat32, kFloat16, kBFloat16, kFloat64}, kFusing},
          {"com.microsoft.BiasGelu", {kFloat32, kFloat16, kBFloat16, kFloat64}, kFusing},
          {"com.microsoft.QuickGelu", {kFloat32, kFloat16, kBFloat16, kFloat64}, kFusing},
          {"com.microsoft.BiasSplitGelu", {kFloat32, kFloat16}, kFusing, bias_split_gelu::of_cuda_kernel()},
          {"com.microsoft.BiasAdd", {kFloat32, kFloat16}, kFusing, bias_add::of_cuda_kernel()},

          {"com.microsoft.NhwcConv", {kFloat32, kFloat16}, kFusing},
          {"com.microsoft.FusedConv", {kFloat32}},
          {"com.microsoft.FusedMatMul", {kFloat32, kFloat16, kBFloat16, kFloat64}},

          {"com.microsoft.MatMulNBits",
           {kFloat32, kFloat16, kBFloat16},
           kRunning,
           {n_bits::bits({2, 4, 8}), in_older_releases(without(n_bits::kBias))}},
          {.op = "com.microsoft.GatherBlockQuantized", .dtypes = {kFloat32, kFloat16, kBFloat16}, .since = 23},
          {"com.microsoft.QAttention", {kInt8}},
          {"com.microsoft.QuantizeLinear", {kFloat16}},
          {"com.microsoft.DequantizeLinear", {kFloat16}},
      }};
  return kTable;
}

}  // namespace burnish::tables
