#include "passes/precision/narrow_linears.h"

#include <algorithm>
#include <numeric>
#include <random>

#include "base/interrupt.h"
#include "ir/ops/quantized_linear.h"
#include "ir/rewriter.h"
#include "passes/precision/equalize.h"
#include "passes/precision/gptq.h"

namespace burnish {
namespace {

constexpr int64_t kLargestRotation = 128;
// The mean of fewer says little of other inputs, and would store the user's own.
constexpr int64_t kLeastRowsOfMean = 8;
// Their product, with 2 for the rounding of the activations, fits 16 bits. The weights get the larger share, as their
// errors do not average out over tokens.
constexpr int64_t kActivationNormLimit = 160;
constexpr int64_t kWeightNormLimit = 202;

using ops::rotate;

ConstantPtr weight_of(const Graph& graph, const Node& node) {
  return graph.constant(node.inputs[node.is("Gather") ? 0 : 1]);
}

int64_t bits_of(const LinearFormat& format) { return format.bits > 0 ? format.bits : bit_width(format.weights); }

int64_t depth_of(int64_t width, const LinearFormat& format) {
  return round_up(width, std::max(format.block_size, ops::kDepthStep));
}

// Those whose weights differ.
std::span<const Node* const> owners_of(const Layer& layer) {
  return std::span(layer.nodes).first(layer.kind == Layer::Kind::kTable ? 1 : layer.nodes.size());
}

ConstantPtr vector_of(const std::vector<float>& values) {
  return values.empty() ? nullptr : Constant::of(Tensor::of({std::ssize(values)}, values));
}

Tensor zeros(DType dtype, const Extents& shape) {
  Tensor tensor = Tensor::allocate(dtype, shape);
  std::fill_n(tensor.bytes(), tensor.size_bytes(), std::byte{0});
  return tensor;
}

NarrowLinear as_floats(const Graph& graph, const Node& linear, const LinearFormat& format) {
  ConstantPtr weight = Constant::cast(weight_of(graph, linear), format.weights);
  if (const int64_t missing = round_up(weight->columns(), ops::kDepthStep) - weight->columns(); missing > 0) {
    weight = Constant::concatenated({weight, Constant::of(zeros(format.weights, {weight->rows(), missing}))}, 1);
  }
  return {{{"activations", to_string(format.activations)}}, {weight, graph.constant(linear.input(2))}};
}

/// What the Linears of one layer have in common.
class LayerQuantizer {
 public:
  LayerQuantizer(const Graph& graph, const Layer& layer, const LinearFormat& format, const InputMoments* moments,
                 ThreadPool& pool)
      : graph_(graph),
        format_(format),
        pool_(pool),
        width_(graph.type(layer.input).fixed(-1)),
        depth_(depth_of(width_, format)),
        block_(format.block_size > 0 ? format.block_size : std::gcd(depth_, kLargestRotation)),
        rotation_(format.rotates ? block_ : 1) {
    if (moments != nullptr && moments->rows > 0) {
      if (moments->rows >= kLeastRowsOfMean) centre_ = moments->mean;
      factors_ = equalizing_factors(graph, layer, *moments,
                                    format.rotates && !centre_.empty() ? Balance::kDeviation : Balance::kLargest);
    }
    if (format.rotates) flip_signs();
    if (!centre_.empty()) make_feedback(*moments);
    centre_constant_ = vector_of(centre_);
    factors_constant_ = vector_of(factors_);
    // A norm has its whole row at hand, and one step for a row makes the fastest product.
    const Node* producer = Usage(graph).producer(layer.input);
    by_row_ = format.block_size == 0 && producer != nullptr && (producer->is("LayerNorm") || producer->is("RMSNorm"));
  }

  NarrowLinear quantize(const Node& linear) const {
    const ConstantPtr source = weight_of(graph_, linear);
    const Tensor weights = zeros(DType::kFloat32, {source->rows(), depth_});
    source->read({0, source->rows(), 0, width_}, weights.bytes(), depth_);
    source->release();
    const ConstantPtr bias = centred_bias(weights, graph_.constant(linear.input(2)));
    pool_.parallel_for(source->rows(), [&](int64_t row, int) {
      undo_transform(weights.elements<float>().subspan(row * depth_, depth_));
    });

    const bool rounds_input = format_.activations == DType::kInt8;
    const bool bounded = rounds_input && format_.block_size == 0;
    const int64_t bits = bits_of(format_);
    const IntegerFormat integers{bits, format_.block_size, bounded && bits == 8 ? kWeightNormLimit : 0,
                                 format_.coarseness, format_.symmetric};
    const IntegerWeights rounded = round_weights(weights, integers, feedback_, pool_);
    return {{{"activation_block", rounds_input && !by_row_ ? block_ : 0},
             {"activations", to_string(format_.activations)},
             {"bits", integers.bits},
             {"block_size", format_.block_size},
             {"norm_limit", bounded ? kActivationNormLimit : 0},
             {"rotation", rotation_}},
            {Constant::of(rounded.integers), bias, Constant::of(rounded.scales),
             format_.symmetric ? nullptr : Constant::of(rounded.zero_points), centre_constant_, factors_constant_}};
  }

 private:
  // Else what all channels have in common would be rotated into one of them.
  void flip_signs() {
    std::mt19937 random(width_);
    factors_.resize(width_, 1);
    for (float& factor : factors_) factor = random() % 2 == 0 ? factor : -factor;
  }

  // From the covariance of the input as the weights will see it.
  void make_feedback(const InputMoments& moments) {
    const std::vector<Tensor>& products = moments.products;
    const int64_t section = section_width(width_);
    for (int64_t first = 0; first < section * std::ssize(products); first += section) {
      const int64_t size = std::min(section, depth_ - first);
      feedback_.push_back(zeros(DType::kFloat32, {size, size}));
    }
    pool_.parallel_for(std::ssize(products), [&](int64_t index, int) {
      const int64_t first = index * section;
      const int64_t channels = products[index].shape[0];
      const int64_t size = feedback_[index].shape[0];
      const auto measured = products[index].elements<float>();
      const auto covariance = feedback_[index].elements<float>();
      for (int64_t i = 0; i < channels; ++i) {
        for (int64_t j = 0; j < channels; ++j) {
          covariance[i * size + j] = (measured[i * channels + j] - centre_[first + i] * centre_[first + j]) *
                                     factors_[first + i] * factors_[first + j];
        }
      }
      rotate(covariance, rotation_);
      rotate(covariance, rotation_, size);
      covariance_to_feedback(feedback_[index]);
    });
  }

  // The centre's product is exact, which also takes away the mean error of the rounded weights.
  ConstantPtr centred_bias(const Tensor& weights, const ConstantPtr& bias) const {
    if (centre_.empty()) return bias;
    const Tensor given = bias ? bias->materialize() : Tensor();
    std::vector<float> sums(weights.shape[0]);
    for (int64_t row = 0; row < std::ssize(sums); ++row) {
      const float* own = weights.elements<float>().data() + row * depth_;
      sums[row] = static_cast<float>(
          std::inner_product(centre_.begin(), centre_.end(), own, given.present() ? given.real_at(row) : 0.0));
    }
    return vector_of(sums);
  }

  void undo_transform(std::span<float> row) const {
    for (size_t channel = 0; channel < factors_.size(); ++channel) {
      row[channel] /= factors_[channel] * static_cast<float>(rotation_);
    }
    rotate(row, rotation_);
  }

  const Graph& graph_;
  LinearFormat format_;
  ThreadPool& pool_;
  int64_t width_;
  int64_t depth_;
  int64_t block_;
  int64_t rotation_;
  bool by_row_ = false;
  std::vector<float> centre_;
  std::vector<float> factors_;
  ConstantPtr centre_constant_;
  ConstantPtr factors_constant_;
  std::vector<Tensor> feedback_;
};

ValueId build_linear(Rewriter& b, const Node& node, const NarrowLinear& narrow) {
  constexpr std::array kSuffixes = {"", ".bias", ".scales", ".zero_points", ".centre", ".factors"};
  const std::string& name = b.source()[node.inputs[1]].name;
  Values inputs = {b.mapped(node.inputs[0])};
  for (size_t index = 0; index < narrow.constants.size(); ++index) {
    const ConstantPtr& constant = narrow.constants[index];
    inputs.push_back(constant ? b.constant(constant, name + kSuffixes[index]) : ValueId::kNone);
  }
  return b.op("QuantizedLinear", inputs, narrow.attributes);
}

ValueId build_look_up(Rewriter& b, const Node& node, const NarrowLinear& narrow) {
  const std::string& name = b.source()[node.inputs[0]].name;
  const auto operand = [&](ops::QuantizedLinearInput input, const char* suffix) {
    const ConstantPtr& constant = narrow.constants[input - 1];
    return constant ? b.constant(constant, name + suffix) : ValueId::kNone;
  };
  Attributes attributes = {{"width", weight_of(b.source(), node)->columns()}};
  for (const char* setting : {"bits", "block_size", "rotation"}) {
    if (const auto* value = narrow.attributes.find(setting)) attributes.set(setting, *value);
  }
  return b.op("GatherQuantized",
              {operand(ops::kLinearWeight, ""), b.mapped(node.inputs[1]), operand(ops::kLinearScales, ".scales"),
               operand(ops::kLinearFactors, ".factors")},
              attributes);
}

}  // namespace

NarrowLinears narrow_layer(const Graph& graph, const Layer& layer, const LinearFormat& format,
                           const InputMoments* moments, ThreadPool& pool) {
  check_interrupt();
  NarrowLinears made;
  if (is_floating(format.weights)) {
    for (const Node* node : owners_of(layer)) made[node] = as_floats(graph, *node, format);
  } else {
    const LayerQuantizer quantizer(graph, layer, format, moments, pool);
    for (const Node* node : owners_of(layer)) made[node] = quantizer.quantize(*node);
  }
  for (const Node* node : layer.nodes) made.try_emplace(node, made.at(layer.nodes.front()));
  return made;
}

int64_t narrow_bytes(const Graph& graph, const Layer& layer, const LinearFormat& format) {
  const int64_t width = graph.type(layer.input).fixed(-1);
  const int64_t depth = depth_of(width, format);
  const int64_t rows = layer.weights / width;
  const int64_t scales = format.block_size == 0 ? 1 : depth / format.block_size;
  // A bias for each row, and a centre and a factor for each channel.
  return rows * depth * bits_of(format) / 8 + byte_size(DType::kFloat32, rows * (scales + 1) + 2 * width);
}

Graph with_narrow_linears(const Graph& graph, std::span<const Layer* const> chosen, const NarrowLinears& made) {
  // By each node to replace, the one whose weights it gets.
  std::map<const Node*, const Node*> owners;
  for (const Layer* layer : chosen) {
    if (layer->tied != nullptr && layer_with(chosen, *layer->tied) == nullptr) continue;
    for (const Node* node : layer->nodes) owners[node] = layer->tied != nullptr ? layer->tied : node;
  }
  return rewrite(graph, [&](Rewriter& b, const Node& node) {
    const auto owner = owners.find(&node);
    if (owner == owners.end() || !made.contains(owner->second)) return false;
    const NarrowLinear& narrow = made.at(owner->second);
    b.replace(node, {node.is("Gather") ? build_look_up(b, node, narrow) : build_linear(b, node, narrow)});
    return true;
  });
}

}  // namespace burnish
