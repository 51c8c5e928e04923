#include "targets/tables/operands.h"

namespace burnish::tables {

const Table& dml() {
  using namespace multi_head;
  static const Table kTable = {
      .name = "dml",
      .provider = "DmlExecutionProvider",
      .alias = "directml",
      .preferred_precision = "fp16",
      .settings = {{Setting::Of::kSession, "enable_mem_pattern", "0"},
                   {Setting::Of::kSession, "execution_mode", "sequential"}},
      .bf16_operators = names_in(""),
      .capabilities = {
          {.op = "com.microsoft.Attention",
           .dtypes = {kFloat32, kFloat16},
           .worth = kFusing,
           .takes = {without(attention::kPast), without(attention::kPresent), unset("unidirectional"),
                     unset("do_rotary"), unset("past_present_share_buffer")},
           .gains = {without(attention::kBias)}},
          {"com.microsoft.MultiHeadAttention",
           {kFloat32, kFloat16},
           kFusing,
           {ignores("unidirectional"), whole_bias()}},
          {"com.microsoft.GroupQueryAttention",
           {kFloat32, kFloat16},
           kRunning,
           {ignores("do_rotary"), ignores("local_window_size", -1), ignores("softcap"), ignores(grouped_query::kBias)}},
          // That it turns only a part of each head is not confirmed.
          {.op = "com.microsoft.RotaryEmbedding",
           .dtypes = {kFloat32, kFloat16},
           .worth = kFusing,
           .gains = {unset("rotary_embedding_dim")}},

          {"com.microsoft.EmbedLayerNormalization", {kFloat32, kFloat16}},
          {.op = "com.microsoft.SkipLayerNormalization",
           .dtypes = {kFloat32, kFloat16},
           .worth = kFusing,
           .needs = {skip_layer_norm::of_rows()},
           .takes = {without(skip_layer_norm::kMean), without(skip_layer_norm::kInverseDeviation)}},
          {.op = "com.microsoft.SkipSimplifiedLayerNormalization",
           .dtypes = {kFloat32, kFloat16},
           .worth = kFusing,
           .needs = {skip_layer_norm::of_rows()},
           .takes = {without(skip_layer_norm::kMean), without(skip_layer_norm::kInverseDeviation)}},
          {"SimplifiedLayerNormalization", {kFloat32, kFloat16}, kFusing},
          // In either layout. It casts gamma and beta itself.
          {"com.microsoft.GroupNorm",
           {kFloat32, kFloat16},
           kFusing,
           {same_type(group_norm::kBeta, group_norm::kGamma)}},

          {"com.microsoft.Gelu", {kFloat32, kFloat16}, kFusing},
          {"com.microsoft.FastGelu", {kFloat32, kFloat16}, kFusing},
          {"com.microsoft.BiasGelu", {kFloat32, kFloat16}, kFusing},
          {"com.microsoft.QuickGelu", {kFloat32, kFloat16}, kFusing},
          {"com.microsoft.BiasSplitGelu", {kFloat32, kFloat16}, kFusing},
          {"com.microsoft.BiasAdd", {kFloat32, kFloat16}, kFusing, {same_shape(bias_add::kSkip, kX)}},

          // It is Conv with other strides, and DirectML chooses its own layouts.
          {"com.microsoft.NhwcConv", {kFloat32, kFloat16}},
          {"com.microsoft.FusedMatMul", {kFloat32, kFloat16}},

          {.op = "com.microsoft.MatMulNBits",
           .dtypes = {kFloat32, kFloat16},
           .needs = {without(n_bits::kGroupIndices), without(n_bits::kBias)},
           .takes = {n_bits::bits({4, 8}), multiple_of(attribute("K"), attribute("block_size")),
                     typed(n_bits::kZeroPoints, {kUint8})}},
          {"com.microsoft.DynamicQuantizeMatMul", {kFloat32}},
          {"com.microsoft.MatMulIntegerToFloat", {kFloat32, kFloat16}},
          {.op = "com.microsoft.QAttention",
           .dtypes = {kUint8, kInt8},
           .takes = {where(attribute("unidirectional"), 1, "if unidirectional", {without({5, "mask_index"})}),
                     unset("do_rotary"), unset("past_present_share_buffer")}},
          {"com.microsoft.QuantizeLinear", {kFloat32, kFloat16}},
          {"com.microsoft.DequantizeLinear", {kFloat32, kFloat16}},
          {"com.microsoft.QLinearAdd", {kUint8, kInt8}},
          {"com.microsoft.QLinearAveragePool", {kUint8, kInt8}},
          {"com.microsoft.QLinearGlobalAveragePool", {kUint8, kInt8}},
          {"com.microsoft.QLinearConcat", {kUint8, kInt8}},
          {"com.microsoft.QLinearSigmoid", {kUint8, kInt8}},
      }};
  return kTable;
}

}  // namespace burnish::tables
