#include "models/decoder/blocks.h"

#include <numeric>

#include "ir/constant_slice.h"
#include "ir/ops/normalization.h"

namespace burnish::models::decoder {

Values project(const Module& attention, const DecoderConfig& config, ValueId x, bool bias) {
  return {attention["q_proj"].linear(x, config.query_width(), bias),
          attention["k_proj"].linear(x, config.key_width(), bias),
          attention["v_proj"].linear(x, config.key_width(), bias)};
}

Values split_linears(const Module& fused, ValueId x, const Fusion& fusion) {
  Builder& b = fused.builder();
  const int64_t inputs = b.type(x).fixed(-1);
  const int64_t outputs = std::reduce(fusion.widths.begin(), fusion.widths.end());
  const Weight weight = fused["weight"].stored(fusion.transposed ? Extents{inputs, outputs} : Extents{outputs, inputs});
  const Weight bias = fusion.bias ? fused["bias"].stored({outputs}) : Weight();

  Values results;
  int64_t first = 0;
  for (const int64_t width : fusion.widths) {
    const auto part_of = [&](const Weight& whole, int64_t axis) {
      std::vector<ConstantPtr> pieces(fusion.runs);
      for (int64_t run = 0; run < fusion.runs; ++run) {
        pieces[run] = sliced(whole.constant, axis, (run * outputs + first) / fusion.runs, width / fusion.runs);
      }
      const ConstantPtr part = pieces.size() == 1 ? pieces.front() : Constant::concatenated(std::move(pieces), axis);
      return b.constant(axis == 0 ? part : Constant::transposed(part),
                        width == outputs ? whole.stored_name : text("{}.{}", whole.stored_name, results.size()));
    };
    results.push_back(b.op(
        "Linear", {x, part_of(weight, fusion.transposed ? 1 : 0), fusion.bias ? part_of(bias, 0) : ValueId::kNone}));
    first += width;
  }
  return results;
}

ValueId gated(Builder& b, const DecoderConfig& config, ValueId gate, ValueId up) {
  return b.op("Mul", {activate(b, gate, config.hidden_act), up});
}

ValueId gated_mlp(const Module& mlp, const DecoderConfig& config, ValueId x, bool bias) {
  const ValueId gate = mlp["gate_proj"].linear(x, config.intermediate_size, bias);
  const ValueId up = mlp["up_proj"].linear(x, config.intermediate_size, bias);
  return mlp["down_proj"].linear(gated(mlp.builder(), config, gate, up), config.hidden_size, bias);
}

ValueId for_each_head(Builder& b, const DecoderConfig& config, ValueId x, FunctionRef<ValueId(ValueId heads)> norm) {
  const int64_t width = b.type(x).fixed(-1);
  const ValueId heads = b.op("Reshape", {x, b.integers({0, 0, width / config.head_dim, config.head_dim})});
  return b.op("Reshape", {norm(heads), b.integers({0, 0, width})});
}

ValueId bare_layer_norm(Builder& b, ValueId x, float epsilon) {
  const int64_t width = b.type(x).fixed(-1);
  return b.op("LayerNorm", {x, ops::filled(b, width, 1, DType::kFloat32), ops::filled(b, width, 0, DType::kFloat32)},
              {{"epsilon", epsilon}});
}

}  // namespace burnish::models::decoder
