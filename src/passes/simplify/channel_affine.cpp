// Scales and shifts of each channel, folded into the weights of the Conv, ConvTranspose or Gemm before them.
#include <algorithm>
#include <cmath>

#include "base/convert.h"
#include "passes/simplify/constant_results.h"
#include "passes/simplify/rules.h"

namespace burnish::simplifying {
namespace {

using Reals = std::vector<double>;

constexpr int64_t kMaxChannels = 1 << 16;

/// x * scale + shift, for each channel.
struct Affine {
  Reals scale;
  Reals shift;
};

/// How a node's weights are laid out: runs of `run` elements belong to one channel, and the channels of a group take
/// turns through the `group_size` elements of that group.
struct Layout {
  int64_t channels;
  int64_t run;
  int64_t group_channels;
  int64_t group_size;

  int64_t channel_at(int64_t index) const { return index / group_size * group_channels + index / run % group_channels; }
};

std::optional<Layout> layout_of(const Node& node, const Extents& weights) {
  const int rank = weights.rank();
  const int64_t count = weights.count();
  if (count == 0 || (node.is("Gemm") ? rank != 2 : rank < 3)) return std::nullopt;
  if (node.is("Conv") || (node.is("Gemm") && node.attributes.integer("transB") != 0)) {
    return Layout{weights[0], weights.count(1, rank), weights[0], count};
  }
  const int64_t groups = node.is("Gemm") ? 1 : node.attributes.integer("group");
  if (groups < 1 || weights[0] % groups != 0) return std::nullopt;
  return Layout{weights[1] * groups, weights.count(2, rank), weights[1], count / groups};
}

/// The constant as a number for each channel, when it is broadcast against `rank` axes of which `axis` has the
/// channels.
std::optional<Reals> per_channel(const ConstantPtr& constant, int64_t channels, int64_t rank, int64_t axis) {
  if (!constant || !is_floating(constant->dtype()) || is_packed(constant->dtype())) return std::nullopt;
  const Extents& shape = constant->shape();
  const int64_t own_axis = axis - (rank - shape.rank());
  const bool along_channels = own_axis >= 0 && shape.count() == channels && shape.rank() <= rank;
  if (shape.rank() > rank || (shape.count() != 1 && !(along_channels && shape[own_axis] == channels))) {
    return std::nullopt;
  }
  const Tensor wide = Tensor::cast_of(constant->materialize(), DType::kFloat64);
  const auto given = wide.elements<double>();
  return given.size() == 1 ? Reals(channels, given[0]) : Reals(given.begin(), given.end());
}

std::optional<Affine> batch_norm_as_affine(const Graph& graph, const Node& node, int64_t channels) {
  if (node.outputs.size() != 1 || node.attributes.integer("training_mode") != 0) return std::nullopt;
  const auto vector_at = [&](size_t input) { return per_channel(graph.constant(node.input(input)), channels, 1, 0); };
  auto scale = vector_at(1);
  auto shift = vector_at(2);
  const auto mean = vector_at(3);
  const auto variance = vector_at(4);
  if (!scale || !shift || !mean || !variance) return std::nullopt;
  for (int64_t channel = 0; channel < channels; ++channel) {
    (*scale)[channel] /= std::sqrt((*variance)[channel] + node.attributes.real("epsilon"));
    (*shift)[channel] -= (*mean)[channel] * (*scale)[channel];
  }
  return Affine{std::move(*scale), std::move(*shift)};
}

/// What `node` does to `value`, whose second axis has the channels.
std::optional<Affine> as_affine(const Graph& graph, const Node& node, ValueId value, int64_t channels, int64_t rank) {
  if (node.is("BatchNormalization")) {
    return node.input(0) == value ? batch_norm_as_affine(graph, node, channels) : std::nullopt;
  }
  if (!node.is("Mul") && !node.is("Add")) return std::nullopt;
  auto operand = per_channel(graph.constant(node.input(node.input(0) == value ? 1 : 0)), channels, rank, 1);
  if (!operand) return std::nullopt;
  if (node.is("Mul")) return Affine{std::move(*operand), Reals(channels, 0)};
  return Affine{Reals(channels, 1), std::move(*operand)};
}

// Weights are not read, so only a moderate scale is sure to keep them in range. An infinity would also meet zeros.
bool is_moderate(const Affine& affine) {
  constexpr double kLimit = 1e12;
  const auto usable = [](double scale) {
    return scale == 0 || (std::abs(scale) < kLimit && std::abs(scale) > 1 / kLimit);
  };
  return std::ranges::all_of(affine.scale, usable) &&
         std::ranges::all_of(affine.shift, [](double shift) { return std::abs(shift) < kLimit; });
}

ConstantPtr scaled(const ConstantPtr& weights, const Layout& layout, Reals scale) {
  const auto formula = [layout, scale = std::move(scale)](std::span<const Tensor> sources, const TensorView& result) {
    const auto apply = [&]<class T>(std::span<T> to) {
      const auto from = sources[0].elements<T>();
      for (int64_t start = 0; start < std::ssize(to); start += layout.run) {
        const double factor = scale[layout.channel_at(start)];
        for (int64_t i = start; i < start + layout.run; ++i) to[i] = static_cast<T>(from[i] * factor);
      }
    };
    result.dtype == DType::kFloat32 ? apply(result.elements<float>()) : apply(result.elements<double>());
  };
  return Constant::computed(weights->dtype(), weights->shape(), {weights}, formula);
}

/// The node's own bias, as the affine that the readers' are composed with.
std::optional<Affine> bias_as_affine(const Graph& graph, const Node& node, int64_t channels) {
  Affine affine{Reals(channels, 1), Reals(channels, 0)};
  if (node.input(2) == ValueId::kNone) return affine;
  const auto bias = per_channel(graph.constant(node.input(2)), channels, 2, 1);
  if (!bias) return std::nullopt;
  const double weight = node.is("Gemm") ? node.attributes.real("beta") : 1;
  std::ranges::transform(*bias, affine.shift.begin(), [&](double value) { return value * weight; });
  return affine;
}

/// The one reader of a node's output, in the same block.
const Node* sole_reader(const Usage& usage, const Node& node) {
  const auto& readers = usage.readers(node.output());
  return readers.size() == 1 && usage.sole_producer(node.output(), node.op) != nullptr ? readers[0] : nullptr;
}

}  // namespace

bool fold_channel_affine(Simplifier& s, const Node& node) {
  if (!node.is("Conv") && !node.is("ConvTranspose") && !node.is("Gemm")) return false;
  const Graph& graph = s.source();
  const auto& result = graph.type(node.output()).shape;
  if (node.is("Gemm") && (!result || result->size() != 2)) return false;
  const ConstantPtr weights = graph.constant(node.input(1));
  // In a narrower type, scaled weights could overflow or lose their digits.
  if (!weights || (weights->dtype() != DType::kFloat32 && weights->dtype() != DType::kFloat64)) return false;
  const auto layout = layout_of(node, weights->shape());
  if (!layout || layout->channels > kMaxChannels) return false;
  const int64_t channels = layout->channels;
  const bool may_scale = s.usage().use_count(node.input(1)) == 1 && may_compute_from(*weights);

  std::optional<Affine> total;
  std::vector<const Node*> absorbed;
  bool scales = false;
  for (const Node* last = &node;; last = absorbed.back()) {
    const Node* reader = sole_reader(s.usage(), *last);
    if (reader == nullptr || (!reader->is("Add") && !may_scale)) break;
    auto step = as_affine(graph, *reader, last->output(), channels, weights->shape().rank());
    if (step && !total) total = bias_as_affine(graph, node, channels);
    if (!step || !total) break;
    for (int64_t channel = 0; channel < channels; ++channel) {
      step->shift[channel] += total->shift[channel] * step->scale[channel];
      step->scale[channel] *= total->scale[channel];
    }
    if (!is_moderate(*step)) break;
    total = std::move(step);
    scales = scales || !reader->is("Add");
    absorbed.push_back(reader);
  }
  if (absorbed.empty()) return false;

  Values inputs = {
      s.mapped(node.input(0)),
      scales ? s.constant(scaled(weights, *layout, total->scale), graph[node.input(1)].name) : s.mapped(node.input(1))};
  if (node.input(2) != ValueId::kNone || std::ranges::count(total->shift, 0) != channels) {
    const Tensor bias = Tensor::cast_of({DType::kFloat64, {channels}, total->shift.data()}, weights->dtype());
    inputs.push_back(s.constant(Constant::of(bias)));
  }
  Attributes attributes = node.attributes;
  if (node.is("Gemm")) attributes.set("beta", 1.0F);
  s.replace(absorbed.back()->output(), s.make(node.op, inputs, attributes));
  for (const Node* reader : absorbed) s.absorb(*reader);
  return true;
}

}  // namespace burnish::simplifying
