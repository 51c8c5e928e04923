#include "models/diffusion/blocks.h"

namespace burnish::models {

FeatureMap feature_map_input(Builder& b, const std::string& name, int64_t channels, std::string_view axis_prefix) {
  const auto axis = [&](std::string_view side) { return Dim::symbol(text("{}{}", axis_prefix, side)); };
  const ValueId values = batch_input(b, name, {channels, axis("height"), axis("width")});
  return {values, b.op("Shape", {values}, {{"start", 2}})};
}

ValueId batch_input(Builder& b, const std::string& name, const Shape& shape) {
  Shape whole = {Dim::symbol("batch_size")};
  whole.insert(whole.end(), shape.begin(), shape.end());
  return b.input(name, {DType::kFloat32, whole});
}

ValueId resnet(const Module& block, const ResnetConfig& config, ValueId x, int64_t width, ValueId time) {
  Builder& b = block.builder();
  block.begin_scope();
  const auto step = [&](std::string_view norm, std::string_view convolution, ValueId input) {
    const ValueId normalized = block[norm].group_norm(input, config.groups, config.epsilon);
    return block[convolution].convolution(activate(b, normalized, config.activation), width, 3);
  };
  ValueId inner = step("norm1", "conv1", x);
  if (time != ValueId::kNone) {
    const ValueId shift = block["time_emb_proj"].linear(activate(b, time, config.activation), width);
    inner = b.op("Add", {inner, b.unsqueeze(shift, {2, 3})});
  }
  if (b.type(x).fixed(1) != width) x = block["conv_shortcut"].convolution(x, width, 1);
  const ValueId sum = b.op("Add", {step("norm2", "conv2", inner), x});
  return config.output_scale == 1 ? sum : b.op("Div", {sum, b.scalar(config.output_scale, DType::kFloat32)});
}

FeatureMap downsample(const Module& level, FeatureMap map, int64_t padding) {
  Builder& b = level.builder();
  const Module block = level["downsamplers.0"];
  block.begin_scope();
  const Attributes window = {{"pads", Integers{padding, padding, 1, 1}}, {"strides", Integers{2, 2}}};
  const ValueId covered = padding == 0 ? map.size : b.op("Add", {map.size, b.integers({1, 1})});
  return {block["conv"].convolution(map.values, b.type(map.values).fixed(1), 3, window),
          b.op("Div", {covered, b.integers({2, 2})})};
}

ValueId upsample(const Module& level, ValueId x, ValueId shape) {
  Builder& b = level.builder();
  const Module block = level["upsamplers.0"];
  block.begin_scope();
  const int64_t width = b.type(x).fixed(1);
  // All four axes are listed, as not every provider reads Resize's `axes`.
  const ValueId scales =
      shape == ValueId::kNone ? b.constant(Constant::of(Tensor::of<float>({4}, {1, 1, 2, 2}))) : ValueId::kNone;
  const Attributes nearest = {{"coordinate_transformation_mode", "asymmetric"}, {"nearest_mode", "floor"}};
  return block["conv"].convolution(b.op("Resize", {x, ValueId::kNone, scales, shape}, nearest), width, 3);
}

ValueId rows_to_pixels(Builder& b, ValueId rows, ValueId size) {
  const ValueId shape = b.op("Concat", {b.integers({0}), size, b.integers({b.type(rows).fixed(2)})});
  return b.op("Transpose", {b.op("Reshape", {rows, shape})}, {{"perm", Integers{0, 3, 1, 2}}});
}

}  // namespace burnish::models
