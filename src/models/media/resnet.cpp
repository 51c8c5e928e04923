#include <cmath>

#include "models/media/families.h"
#include "models/media/layers.h"
#include "models/media/pixels.h"

namespace burnish::models {
namespace {

// No setting reaches these.
constexpr double kEpsilon = 1e-5;
constexpr int64_t kBottleneckReduction = 4;

struct ResidualConfig {
  int64_t channels;
  int64_t stem_width;
  Integers widths;
  Integers depths;
  bool bottlenecks;
  /// Of the stem and of each block's end. Inside a block it is always ReLU.
  Activation activation;
  bool first_stage_halves;
  bool bottleneck_halves_first;
};

ResidualConfig read_config(const Config& config) {
  constexpr std::pair<std::string_view, bool> kLayerTypes[] = {{"basic", false}, {"bottleneck", true}};
  ResidualConfig net{
      .channels = config["num_channels"].size(3),
      .stem_width = config["embedding_size"].size(64),
      .widths = read_sizes(config["hidden_sizes"], {256, 512, 1024, 2048}),
      .depths = read_sizes(config["depths"], {3, 4, 6, 3}),
      .bottlenecks = config["layer_type"].look_up(config["layer_type"].string("bottleneck"), kLayerTypes),
      .activation = read_activation(config["hidden_act"], "relu"),
      .first_stage_halves = config["downsample_in_first_stage"].flag(false),
      .bottleneck_halves_first = config["downsample_in_bottleneck"].flag(false)};
  if (net.depths.size() != net.widths.size()) config["depths"].refuse("one for each of hidden_sizes");
  return net;
}

// A convolution with the batch norm after it folded in.
ValueId convolve(const Module& layer, ValueId x, int64_t width, int64_t kernel, int64_t stride = 1) {
  Builder& b = layer.builder();
  const auto statistic = [&](std::string_view name) { return layer["normalization"][name].stored({width}); };
  const ConstantPtr scale =
      Constant::computed(DType::kFloat32, {width}, {statistic("weight").constant, statistic("running_var").constant},
                         [](std::span<const Tensor> from, const TensorView& to) {
                           for (int64_t i = 0; i < to.count(); ++i) {
                             to.elements<float>()[i] = from[0].real_at(i) / std::sqrt(from[1].real_at(i) + kEpsilon);
                           }
                         });
  const Weight bias = statistic("bias");
  const ConstantPtr shift =
      Constant::computed(DType::kFloat32, {width}, {bias.constant, statistic("running_mean").constant, scale},
                         [](std::span<const Tensor> from, const TensorView& to) {
                           for (int64_t i = 0; i < to.count(); ++i) {
                             to.elements<float>()[i] = from[0].real_at(i) - from[1].real_at(i) * from[2].real_at(i);
                           }
                         });
  layer["normalization.num_batches_tracked"].dismiss();
  const Weight filters = layer["convolution.weight"].stored({width, b.type(x).fixed(1), kernel, kernel});
  return b.op(
      "Conv", {x, scaled_rows(b, filters, scale), b.constant(shift, bias.stored_name)},
      {{"kernel_shape", Integers(2, kernel)}, {"pads", Integers(4, kernel / 2)}, {"strides", Integers(2, stride)}});
}

ValueId residual_block(const Module& block, const ResidualConfig& config, ValueId x, int64_t width, int64_t stride) {
  Builder& b = block.builder();
  block.begin_scope();
  const Module layers = block["layer"];
  const bool projects = stride != 1 || b.type(x).fixed(1) != width;
  const ValueId shortcut = projects ? convolve(block["shortcut"], x, width, 1, stride) : x;
  if (config.bottlenecks) {
    const int64_t narrow = width / kBottleneckReduction;
    x = b.op("Relu", {convolve(layers[0], x, narrow, 1, config.bottleneck_halves_first ? stride : 1)});
    x = b.op("Relu", {convolve(layers[1], x, narrow, 3, config.bottleneck_halves_first ? 1 : stride)});
    x = convolve(layers[2], x, width, 1);
  } else {
    x = convolve(layers[1], b.op("Relu", {convolve(layers[0], x, width, 3, stride)}), width, 3);
  }
  return activate(b, b.op("Add", {x, shortcut}), config.activation);
}

Model build(const Checkpoint& checkpoint) {
  const ResidualConfig config = read_config(checkpoint.config);
  Weights weights = checkpoint.weights("resnet");
  const Task task = choose_media_task(checkpoint, weights, {{Task::kImageClassification, "classifier.1.weight"}});
  Builder b;
  const Module model(b, weights);

  model["embedder"].begin_scope();
  ValueId x = convolve(model["embedder.embedder"], pixel_input(b, config.channels), config.stem_width, 7, 2);
  x = b.op("MaxPool", {activate(b, x, config.activation)},
           {{"kernel_shape", Integers(2, 3)}, {"pads", Integers(4, 1)}, {"strides", Integers(2, 2)}});
  for (int64_t stage = 0; stage < std::ssize(config.widths); ++stage) {
    for (int64_t index = 0; index < config.depths[stage]; ++index) {
      const bool halves = index == 0 && (stage > 0 || config.first_stage_halves);
      const Module block = model["encoder.stages"][stage]["layers"][index];
      x = residual_block(block, config, x, config.widths[stage], halves ? 2 : 1);
    }
  }
  b.set_scope("head");
  if (task == Task::kFeatureExtraction) {
    b.output("last_hidden_state", x);
  } else {
    const ValueId pooled = b.op("Flatten", {b.op("GlobalAveragePool", {x})});
    b.output("logits", model["classifier.1"].linear(pooled, label_count(checkpoint.config)));
  }
  return finish_model(b, task, weights, {"classifier"});
}

}  // namespace

Architecture resnet() { return {"resnet", "", check_config<read_config>, build}; }

}  // namespace burnish::models
