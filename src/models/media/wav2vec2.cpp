#include <cmath>

#include "base/arithmetic.h"
#include "models/axes.h"
#include "models/media/families.h"
#include "models/media/layers.h"

namespace burnish::models {
namespace {

constexpr ValueId kNone = ValueId::kNone;
// Of the norms between the convolutions, which no setting reaches.
constexpr float kFixedEpsilon = 1e-5F;

constexpr AttentionNames kAttention = {"attention.q_proj", "attention.k_proj", "attention.v_proj",
                                       "attention.out_proj"};
constexpr PreNormLayer kLayer = {.attention = kAttention,
                                 .attention_norm = "layer_norm",
                                 .mlp_norm = "final_layer_norm",
                                 .expand = "feed_forward.intermediate_dense",
                                 .contract = "feed_forward.output_dense"};
constexpr LayerNames kPostNormLayer = {kAttention.query,      kAttention.key, kAttention.value, kAttention.output,
                                       kLayer.attention_norm, kLayer.expand,  kLayer.contract,  kLayer.mlp_norm};

struct WaveConfig {
  EncoderConfig encoder;
  Integers widths;
  Integers kernels;
  Integers strides;
  bool convolution_bias;
  Activation convolution_activation;
  /// Each convolution's frames are normalized one by one. Otherwise the first one's channels are, over all of the time,
  /// which lets padding change every frame.
  bool normalizes_frames;
  int64_t position_kernel;
  int64_t position_groups;
  bool pre_norm;
};

WaveConfig read_config(const Config& config) {
  constexpr std::pair<std::string_view, bool> kNorms[] = {{"group", false}, {"layer", true}};
  for (const char* key : {"add_adapter", "adapter_attn_dim"}) {
    if (config[key].truthy()) config[key].refuse();
  }
  const Config norm = config["feat_extract_norm"];
  WaveConfig wave{.encoder = read_layer_config(config, {.vocab_size = 32, .layer_norm_eps = 1e-5F}),
                  .widths = read_sizes(config["conv_dim"], Integers(7, 512)),
                  .kernels = read_sizes(config["conv_kernel"], {10, 3, 3, 3, 3, 2, 2}),
                  .strides = read_sizes(config["conv_stride"], {5, 2, 2, 2, 2, 2, 2}),
                  .convolution_bias = config["conv_bias"].flag(false),
                  .convolution_activation = read_activation(config["feat_extract_activation"]),
                  .normalizes_frames = norm.look_up(norm.string("group"), kNorms),
                  .position_kernel = config["num_conv_pos_embeddings"].size(128),
                  .position_groups = config["num_conv_pos_embedding_groups"].size(16),
                  .pre_norm = config["do_stable_layer_norm"].flag(false)};
  if (wave.kernels.size() != wave.widths.size() || wave.strides.size() != wave.widths.size()) {
    config["conv_dim"].refuse("as many as conv_kernel and conv_stride have");
  }
  if (wave.encoder.hidden_size % wave.position_groups != 0) {
    config["num_conv_pos_embedding_groups"].refuse("a number that divides hidden_size");
  }
  return wave;
}

// Between [B, frames, C] and [B, C, frames].
ValueId swapped(Builder& b, ValueId x) { return b.op("Transpose", {x}, {{"perm", Integers{0, 2, 1}}}); }

ValueId extract_frames(const Module& layers, const WaveConfig& config, ValueId samples) {
  Builder& b = layers.builder();
  ValueId x = b.unsqueeze(samples, {1});
  for (int64_t index = 0; index < std::ssize(config.widths); ++index) {
    const Module layer = layers[index];
    layer.begin_scope();
    const int64_t width = config.widths[index];
    const ValueId weight = layer["conv.weight"].parameter({width, b.type(x).fixed(1), config.kernels[index]});
    x = b.op("Conv", {x, weight, config.convolution_bias ? layer["conv.bias"].parameter({width}) : kNone},
             {{"kernel_shape", Integers{config.kernels[index]}}, {"strides", Integers{config.strides[index]}}});
    if (config.normalizes_frames) {
      x = swapped(b, layer["layer_norm"].layer_norm(swapped(b, x), kFixedEpsilon));
    } else if (index == 0) {
      x = layer["layer_norm"].group_norm(x, width, kFixedEpsilon);
    }
    x = activate(b, x, config.convolution_activation);
  }
  return swapped(b, x);
}

// Optimum's clients give no mask, so it is an input that may be left out. It then is a single one, which broadcasts.
// The result marks the frames that read no sample past their row's length.
ValueId frame_mask(Builder& b, const WaveConfig& config, ValueId samples, ValueId frames) {
  b.set_scope("mask");
  const ValueId given =
      b.input("attention_mask", {DType::kInt64, Shape{Dim::symbol("mask_batch_size"), Dim::symbol("mask_length")}},
              std::nullopt, Constant::of(Tensor::of<int64_t>({1, 1}, {1})));
  const ValueId shape = b.op("Shape", {samples});
  const ValueId mask = b.op("Reshape", {b.op("Expand", {given, shape}), shape}, {{"allowzero", 1}});
  int64_t stride = 1;
  int64_t reach = 1;
  for (size_t index = 0; index < config.kernels.size(); ++index) {
    reach = checked_add(reach, checked_multiply(config.kernels[index] - 1, stride));
    stride = checked_multiply(stride, config.strides[index]);
  }
  const ValueId starts = b.op("Mul", {b.positions(frames, 1), b.integers({stride})});
  const ValueId last_start = b.op("Sub", {b.op("ReduceSum", {mask, b.integers({1})}), b.integers({reach})});
  return b.cast(b.op("LessOrEqual", {starts, last_start}), DType::kInt64);
}

// Weight norm stores a direction, and a length for each tap of the kernel.
ValueId normalized_weight(const Module& convolution, const Extents& shape) {
  const bool is_old = convolution["weight_g"].is_stored();
  const Weight lengths =
      convolution[is_old ? "weight_g" : "parametrizations.weight.original0"].stored({1, 1, shape[2]});
  const Weight direction = convolution[is_old ? "weight_v" : "parametrizations.weight.original1"].stored(shape);
  const auto combine = [](std::span<const Tensor> sources, const TensorView& result) {
    const std::span<const float> from = sources[0].elements<float>();
    const std::span<float> to = result.elements<float>();
    std::vector<double> factors(sources[1].count());
    const size_t taps = factors.size();
    for (size_t first = 0; first < from.size(); first += taps) {
      for (size_t tap = 0; tap < taps; ++tap) factors[tap] += double{from[first + tap]} * from[first + tap];
    }
    for (size_t tap = 0; tap < taps; ++tap) factors[tap] = sources[1].real_at(tap) / std::sqrt(factors[tap]);
    for (size_t first = 0; first < from.size(); first += taps) {
      for (size_t tap = 0; tap < taps; ++tap) to[first + tap] = static_cast<float>(from[first + tap] * factors[tap]);
    }
  };
  return convolution.builder().constant(
      Constant::computed(DType::kFloat32, shape, {direction.constant, lengths.constant}, combine),
      direction.stored_name);
}

ValueId add_positions(const Module& convolution, const WaveConfig& config, ValueId x) {
  Builder& b = convolution.builder();
  convolution.begin_scope();
  const int64_t width = config.encoder.hidden_size;
  const int64_t kernel = config.position_kernel;
  const ValueId weight = normalized_weight(convolution, {width, width / config.position_groups, kernel});
  const ValueId positions = b.op("Conv", {swapped(b, x), weight, convolution["bias"].parameter({width})},
                                 {{"group", config.position_groups},
                                  {"kernel_shape", Integers{kernel}},
                                  {"pads", Integers{kernel / 2, (kernel - 1) / 2}}});
  return b.op("Add", {x, swapped(b, activate(b, positions, config.convolution_activation))});
}

// The first layer's input, and each layer's result.
Values encode(const Module& encoder, const WaveConfig& config, ValueId x, ValueId mask) {
  Builder& b = encoder.builder();
  if (mask != kNone) x = b.op("Mul", {x, b.unsqueeze(b.cast(mask, DType::kFloat32), {2})});
  x = add_positions(encoder["pos_conv_embed.conv"], config, x);
  if (config.pre_norm) return pre_norm_layers(encoder["layers"], config.encoder, kLayer, x, mask);
  Values states = {encoder["layer_norm"].layer_norm(x, config.encoder.layer_norm_eps)};
  for (int64_t index = 0; index < config.encoder.num_hidden_layers; ++index) {
    states.push_back(encoder_layer(encoder["layers"][index], config.encoder, states.back(), mask, kPostNormLayer));
  }
  return states;
}

ValueId weighted_sum(const Module& weights, const Values& states) {
  Builder& b = weights.builder();
  const ValueId shares = b.op("Softmax", {weights.parameter({std::ssize(states)})});
  ValueId sum = kNone;
  for (int64_t index = 0; index < std::ssize(states); ++index) {
    const ValueId term = b.op("Mul", {states[index], b.select(shares, 0, index)});
    sum = index == 0 ? term : b.op("Add", {sum, term});
  }
  return sum;
}

// The mean comes first, which is the same as after the projection and costs less.
ValueId classify(const Module& model, const Config& config, ValueId x, ValueId mask) {
  Builder& b = model.builder();
  x = mask != kNone ? b.op("Pool", {x, mask}) : b.op("ReduceMean", {x, b.integers({1})}, {{"keepdims", 0}});
  x = model["projector"].linear(x, config["classifier_proj_size"].size(256));
  return model["classifier"].linear(x, label_count(config));
}

Model build(const Checkpoint& checkpoint) {
  const WaveConfig config = read_config(checkpoint.config);
  const float epsilon = config.encoder.layer_norm_eps;
  Weights weights = checkpoint.weights("wav2vec2");
  const Task task = choose_media_task(
      checkpoint, weights,
      {{Task::kSpeechRecognition, "lm_head.weight"}, {Task::kAudioClassification, "projector.weight"}});
  Builder b;
  const Module model(b, weights);

  const ValueId samples = b.input("input_values", {DType::kFloat32, token_integers().dims()});
  ValueId x = extract_frames(model["feature_extractor.conv_layers"], config, samples);
  model["feature_projection"].begin_scope();
  x = model["feature_projection.layer_norm"].layer_norm(x, epsilon);
  x = model["feature_projection.projection"].linear(x, config.encoder.hidden_size);
  const ValueId mask = config.normalizes_frames ? frame_mask(b, config, samples, x) : kNone;
  const Values states = encode(model["encoder"], config, x, mask);
  b.set_scope("head");
  x = config.pre_norm ? model["encoder.layer_norm"].layer_norm(states.back(), epsilon) : states.back();

  if (task == Task::kSpeechRecognition) {
    b.output("logits", model["lm_head"].linear(x, config.encoder.vocab_size));
  } else if (task == Task::kAudioClassification) {
    if (checkpoint.config["use_weighted_layer_sum"].flag(false)) x = weighted_sum(model["layer_weights"], states);
    b.output("logits", classify(model, checkpoint.config, x, mask));
  } else {
    b.output("last_hidden_state", x);
    for (const char* head : {"lm_head", "projector", "classifier", "layer_weights", "quantizer", "project_hid",
                             "project_q", "tdnn", "objective", "feature_extractor.weight", "feature_extractor.bias"}) {
      weights.dismiss(head);
    }
  }
  return finish_model(b, task, weights, {"masked_spec_embed"});
}

}  // namespace

Architecture wav2vec2() { return {"wav2vec2", "Wav2Vec2CTCTokenizer", check_config<read_config>, build}; }

}  // namespace burnish::models
