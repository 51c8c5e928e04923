// A causal Attention stays in plain operators: some providers never read the attribute that would say so.
#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include "ir/ops/attention.h"
#include "targets/fusions/fuser.h"

namespace burnish::fusing {
namespace {

/// Linears of one value, whose weights may be joined.
struct Projections {
  ValueId x = kNone;
  std::vector<ConstantPtr> weights;
  /// One for each, or none.
  std::vector<ConstantPtr> biases;
};

// The rows of the first head of each part, then those of the second head, and so on.
ConstantPtr interleaved(std::vector<ConstantPtr> parts, int64_t heads) {
  Extents shape = parts[0]->shape();
  shape[0] *= std::ssize(parts);
  const DType dtype = parts[0]->dtype();
  const auto interleave = [heads](std::span<const Tensor> sources, const TensorView& result) {
    const int64_t size = sources[0].size_bytes() / heads;
    std::byte* next = result.bytes();
    for (int64_t head = 0; head < heads; ++head) {
      for (const Tensor& source : sources) next = std::copy_n(source.bytes() + head * size, size, next);
    }
  };
  return Constant::computed(dtype, shape, std::move(parts), interleave);
}

class AttentionFusion {
 public:
  AttentionFusion(Fuser& b, const Node& node) : b_(b), source_(b.source()), node_(node) {}

  bool apply() {
    if (!suits_kernels()) return false;
    const bool bare = node_.input(ops::kKeyMask) == kNone && node_.input(ops::kDistanceBias) == kNone;
    ValueId result = bare ? packed(ops::kQuery) : with_projections();
    if (result == kNone && bare) result = packed(ops::kKey);
    if (result == kNone) result = unpacked();
    if (result == kNone && bare) result = with_projections();
    if (!b_.replace_output(node_, result)) return false;
    if (zeroes_empty_sequences()) b_.replace(node_.output(), b_.op("Mul", {result, has_real_key()}));
    return true;
  }

 private:
  float fill() const { return node_.attributes.real("mask_fill"); }
  int64_t heads() const { return node_.attributes.integer("heads"); }
  int64_t width(size_t operand) const { return source_.type(node_.inputs[operand]).fixed(2); }
  ValueId input(size_t position) { return b_.mapped(node_.input(position)); }

  // The kernels have no guard, which with a finite fill only inputs that are not finite set off. An infinite fill
  // differs from the lowest number only for a sequence of nothing but padding, for which a guard gives zeros.
  bool zeroes_empty_sequences() const { return node_.input(ops::kKeyMask) != kNone && !std::isfinite(fill()); }

  bool suits_kernels() const {
    if (!source_.type(node_.output()).shape || !ops::is_bidirectional_over_rows(source_, node_)) return false;
    if (width(0) != width(1) || width(0) != width(2)) return false;
    const bool guarded = ops::softmax_guard(node_.attributes) != ops::SoftmaxGuard::kNone;
    if (zeroes_empty_sequences() && (!(fill() < 0) || !guarded)) return false;
    // They keep or drop each key, so they cannot take a mask that may hold fractions.
    return !is_floating(source_.type(node_.input(ops::kKeyMask)).dtype);
  }

  Attributes settings() const {
    Attributes attributes = {{"num_heads", heads()}, {"scale", node_.attributes.real("scale")}};
    attributes.set("mask_filter_value", std::max(fill(), std::numeric_limits<float>::lowest()));
    return attributes;
  }

  // Some providers would round the lowest number to an infinity, so it is given only where there is a mask.
  Attributes multi_head_settings() const {
    Attributes attributes = settings();
    if (node_.input(ops::kKeyMask) == kNone) attributes.erase("mask_filter_value");
    return attributes;
  }

  // Of the operand `first` and those after it.
  std::optional<Projections> projections(size_t first) const {
    Projections found;
    for (const ValueId projected : std::span(node_.inputs).subspan(first, 3 - first)) {
      const Node* linear = b_.usage().sole_producer(projected, "Linear");
      if (linear == nullptr || (found.x != kNone && found.x != linear->input(0))) return std::nullopt;
      found.x = linear->input(0);
      // Joining a weight that others read would store it twice.
      if (!source_.constant(linear->input(1)) || b_.usage().use_count(linear->input(1)) > 1) return std::nullopt;
      found.weights.push_back(source_.constant(linear->input(1)));
      if (linear->input(2) != kNone) found.biases.push_back(source_.constant(linear->input(2)));
    }
    if (std::ranges::count(found.biases, nullptr) > 0) return std::nullopt;
    return found.biases.empty() || found.biases.size() == found.weights.size() ? std::optional(found) : std::nullopt;
  }

  std::string name_of(std::string_view joined, std::string_view role) const {
    return (node_.scope.empty() ? "" : node_.scope + ".").append(joined).append(role);
  }

  ValueId with_projections() {
    std::optional<Projections> found = projections(0);
    if (!found || found->biases.empty()) return kNone;
    for (ConstantPtr& weight : found->weights) weight = Constant::transposed(weight);
    const ValueId weight = b_.constant(Constant::concatenated(found->weights, 1), name_of("qkv", ".weight"));
    const ValueId bias = b_.constant(Constant::concatenated(found->biases, 0), name_of("qkv", ".bias"));
    return b_.fused("Attention", {b_.mapped(found->x), weight, bias, key_mask(found->x), kNone, distance_bias()},
                    settings());
  }

  // One product gives the operand `first` and those after it, as [B, S, heads, 3 or 2, D].
  ValueId packed(size_t first) {
    const std::optional<Projections> found = projections(first);
    if (!found || width(0) == 0) return kNone;
    const auto joined = [&](const std::vector<ConstantPtr>& parts, std::string_view role) {
      return parts.empty() ? kNone : b_.constant(interleaved(parts, heads()), name_of(first == 0 ? "qkv" : "kv", role));
    };
    const ValueId rows =
        b_.op("Linear", {b_.mapped(found->x), joined(found->weights, ".weight"), joined(found->biases, ".bias")});
    const ValueId shape = b_.integers({0, 0, heads(), std::ssize(found->weights), width(0) / heads()});
    const ValueId all = b_.op("Reshape", {for_each_query(rows, node_.inputs[first]), shape});
    return b_.fused("MultiHeadAttention", first == 0 ? Values{all} : Values{input(0), all}, multi_head_settings());
  }

  ValueId unpacked() {
    const auto operand = [&](size_t position) { return for_each_query(input(position), node_.inputs[position]); };
    return b_.fused("MultiHeadAttention",
                    {input(0), operand(1), operand(2), kNone, key_mask(node_.inputs[0]), distance_bias()},
                    multi_head_settings());
  }

  // The kernels do not broadcast a batch of 1. `original` and `rows` are of the source.
  ValueId with_batch_of(ValueId rows, ValueId value, ValueId original) {
    if (source_.type(original).dim(0) == source_.type(rows).dim(0)) return value;
    const ValueId batch = b_.unsqueeze(ops::axis_size(b_, b_.mapped(rows), 0), {0});
    const ValueId ones = b_.integers(Integers(source_.type(original).rank() - 1, 1));
    return b_.op("Expand", {value, b_.op("Concat", {batch, ones}, {{"axis", 0}})});
  }

  ValueId for_each_query(ValueId value, ValueId original) { return with_batch_of(node_.inputs[0], value, original); }

  // Not as a bias of shape [B, 1, Q, K], for which ONNX Runtime 1.20 gives wrong answers.
  ValueId key_mask(ValueId rows) {
    const ValueId mask = node_.input(ops::kKeyMask);
    return mask == kNone ? kNone : with_batch_of(rows, b_.cast(b_.mapped(mask), DType::kInt32), mask);
  }

  ValueId distance_bias() {
    if (node_.input(ops::kDistanceBias) == kNone) return kNone;
    return b_.unsqueeze(ops::expand_distance_bias(b_, b_.mapped(node_.inputs)), {0});
  }

  ValueId has_real_key() {
    const ValueId real = b_.cast(b_.cast(input(ops::kKeyMask), DType::kBool), source_.type(node_.output()).dtype);
    return b_.op("ReduceMax", {b_.unsqueeze(real, {2}), b_.integers({1})});
  }

  Fuser& b_;
  const Graph& source_;
  const Node& node_;
};

// In a narrow type the unscaled products could overflow, and there are far fewer queries than scores to scale.
bool scale_queries(Fuser& b, const Node& node) {
  const float scale = node.attributes.real("scale");
  if (!b.narrows() || scale == 1) return false;
  Values inputs = b.mapped(node.inputs);
  inputs[ops::kQuery] = b.op("Mul", {inputs[ops::kQuery], b.scalar(scale, b.type(inputs[ops::kQuery]).dtype)});
  Attributes attributes = node.attributes;
  attributes.set("scale", 1.0F);
  return b.replace_output(node, b.op("Attention", inputs, attributes));
}

}  // namespace

bool fuse_attention(Fuser& b, const Node& node) {
  return node.is("Attention") && (AttentionFusion(b, node).apply() || scale_queries(b, node));
}

}  // namespace burnish::fusing
