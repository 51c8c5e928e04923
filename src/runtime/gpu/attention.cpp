#include "runtime/gpu/attention.h"

#include <algorithm>
#include <bit>

#include "base/arithmetic.h"
#include "ir/ops/support.h"
#include "runtime/gpu/tiled_kernel.h"

namespace burnish::gpu {
namespace {

using enum TileForm;
using enum ops::AttentionInput;

struct AttentionBlock {
  TileForm form;
  int teams;
  int keys;
  bool is_usual = false;
};

// Of each form, the first usual one that fits is taken.
// clang-format off
constexpr AttentionBlock kBlocks[] = {
    {kWgmma, 4, 64, true}, {kWgmma, 8, 64}, {kWgmma, 4, 128}, {kWgmma, 8, 128},
    {kMma, 4, 64, true}, {kMma, 8, 64}, {kMma, 2, 64},
    {kMfma, 4, 64, true}, {kMfma, 4, 32, true},
    {kWmma, 4, 32, true}, {kWmma, 8, 32},
    {kPlain, 4, 16, true}, {kPlain, 2, 16, true}, {kPlain, 1, 16, true},
};
// clang-format on

class Attention : public TiledKernel {
 public:
  Attention(const Target& target, const AttentionSettings& settings) : settings_(settings) {
    std::vector<TileForm> forms = settings.dtype == DType::kFloat16 ? target.matrix_forms() : std::vector<TileForm>();
    forms.push_back(kPlain);
    for (const AttentionBlock& block : kBlocks) {
      if (std::ranges::count(forms, block.form) == 0) continue;
      Source source = source_for(block);
      if (source.shared_bytes > target.shared_bytes()) continue;
      variants_.push_back({text("{}-{}x{}", block.form, 16 * block.teams, block.keys), block.form, 16 * block.teams,
                           static_cast<int>(settings.sizes.value_size / slices_for(block.form)),
                           block.is_usual && variants_.empty(), std::move(source)});
      if (block.form == kPlain) break;
    }
  }

 private:
  // In these forms a lane has not the registers for its share of a large head.
  int slices_for(TileForm form) const {
    const int64_t size = settings_.sizes.value_size;
    return (form == kPlain || form == kWmma) && size > 80 && size % 2 == 0 ? 2 : 1;
  }

  Source source_for(const AttentionBlock& block) const {
    const int64_t key_size = settings_.sizes.key_size;
    const int64_t value_size = settings_.sizes.value_size / slices_for(block.form);
    const auto bytes = [&](int64_t elements) { return byte_size(settings_.dtype, elements); };
    const bool whole_chunks = bytes(key_size) % 16 == 0 && bytes(value_size) % 16 == 0;
    Source source = tiled_source(block.form, settings_.dtype, whole_chunks, {"attention"});
    const int64_t key_panels = ceil_div(bytes(key_size), 128);
    const int64_t value_panels = ceil_div(bytes(value_size), 128);
    const int64_t rows =
        std::max(key_panels, value_panels) * 16 * block.teams + (key_panels + value_panels) * 2 * block.keys;
    source.threads = block.teams * team_lanes(block.form);
    source.shared_bytes = static_cast<int>(rows * 128 + 2 * block.keys * int64_t{sizeof(float)});
    source.define("TEAMS", block.teams).define("KEYS", block.keys).define("TILE_STEP", block.form == kWgmma ? 4 : 1);
    source.define("KEY_SIZE", key_size).define("VALUE_SIZE", value_size).define("SLICES", slices_for(block.form));
    source.define("GUARD", static_cast<int>(settings_.guard)).define("GENERAL", is_general());
    source.define("BY_DISTANCE", settings_.has_distance_bias).define("BIASED", settings_.has_bias);
    return source.define("GATED", settings_.has_gate);
  }

  bool is_general() const {
    return settings_.causal || settings_.has_distance_bias || settings_.has_bias || settings_.has_gate;
  }

  static int64_t length_of(const TensorView& operand) { return operand.shape[operand.shape.rank() - 2]; }

  Grid grid_of(const Call& call) const override {
    const Extents& out = call.outputs[0].shape;
    return {out[0] * settings_.sizes.heads, out[1], settings_.sizes.value_size};
  }

  std::string tuning_key(const Tuning& tuning, const Call& call) const override {
    const auto keys = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(length_of(call.inputs[kKey]))));
    const ops::HeadSizes& sizes = settings_.sizes;
    return tuning.key_of(is_general() ? "BiasedAttention" : "Attention", call.outputs[0].shape.count(0, 2),
                         {keys, sizes.heads, sizes.key_size, sizes.value_size}, settings_.dtype);
  }

  void launch(const Call& call, const Variant& variant) const override {
    const std::span<const Operand> inputs = call.inputs;
    const ops::HeadSizes& sizes = settings_.sizes;
    const Extents scores = {call.outputs[0].shape[0], sizes.heads, length_of(inputs[kQuery]), length_of(inputs[kKey])};
    Arguments arguments;
    for (const Operand& input : inputs) arguments.emplace_back(input.buffer);
    arguments.insert(arguments.end(),
                     {call.outputs[0].buffer, scores[2], scores[3], sizes.heads, sizes.heads / sizes.kv_heads});
    for (const size_t input : {kQuery, kKey, kValue}) {
      const Extents& shape = inputs[input].shape;
      const int64_t head = shape.rank() == 4 ? shape.count(2, 4) : input == kValue ? sizes.value_size : sizes.key_size;
      arguments.insert(arguments.end(),
                       {shape[0] == 1 ? 0 : shape.count(1, shape.rank()), head, shape.back(), settings_.starts[input]});
    }
    for (const size_t input : {kBias, kGate}) {
      std::ranges::copy(ops::broadcast_strides(inputs[input].shape, scores), std::back_inserter(arguments));
    }
    const Operand& mask = inputs[kKeyMask];
    const Operand& distances = inputs[kDistanceBias];
    arguments.insert(arguments.end(), {mask.present() && mask.shape[0] > 1 ? scores[3] : 0,
                                       distances.present() ? distances.shape[1] / 2 : 0, settings_.causal,
                                       settings_.scale, settings_.mask_fill});
    call.queue.launch(variant.source, grid_of(call).blocks(variant), std::move(arguments));
  }

  std::vector<Extents> specimen(const Call& call) const override {
    constexpr int64_t kQueries = 133;
    constexpr int64_t kKeys = 141;
    std::vector<Extents> shapes;
    for (const size_t input : {kQuery, kKey, kValue}) {
      Extents& shape = shapes.emplace_back(call.inputs[input].shape);
      shape[0] = 1;
      shape[shape.rank() - 2] = input == kQuery ? kQueries : kKeys;
    }
    shapes.insert(shapes.end(), {{1, kKeys},
                                 call.inputs[kDistanceBias].shape,
                                 {kQueries, kKeys},
                                 {kQueries, kKeys},
                                 {1, kQueries, call.outputs[0].shape.back()}});
    return shapes;
  }

  AttentionSettings settings_;
};

}  // namespace

std::unique_ptr<Kernel> make_attention(const Target& target, const AttentionSettings& settings) {
  return std::make_unique<Attention>(target, settings);
}

}  // namespace burnish::gpu
