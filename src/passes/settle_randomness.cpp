#include "passes/settle_randomness.h"

#include <cmath>
#include <numbers>

#include "base/hash.h"
#include "ir/rewriter.h"

namespace burnish {
namespace {

// A prime, so that the rows of a tensor do not repeat.
constexpr int64_t kStoredValues = 4093;

bool is_training_dropout(const Graph& graph, const Node& node) {
  if (node.op != "Dropout" || node.input(2) == ValueId::kNone) return false;
  const ConstantPtr training = graph.constant(node.input(2));
  return !training || training->shape().count() != 1 || training->materialize().integer_at(0) != 0;
}

// By name, since a node that the engine lacks is as random on ONNX Runtime.
bool is_random(const Graph& graph, const Node& node) {
  return node.domain.empty() &&
         (node.op.starts_with("RandomNormal") || node.op.starts_with("RandomUniform") || node.op == "Bernoulli" ||
          node.op == "Multinomial" || is_training_dropout(graph, node));
}

template <class T>
T setting(const Node& node, std::string_view name, const T& otherwise) {
  const T* value = std::get_if<T>(node.attributes.find(name));
  return value != nullptr ? *value : otherwise;
}

double uniform(int64_t position) { return ((hash_text("random", position) >> 40) + 0.5) * 0x1p-24; }

// By Box and Muller's transform.
double normal(int64_t position) {
  return std::sqrt(-2 * std::log(uniform(position))) * std::cos(2 * std::numbers::pi * uniform(-1 - position));
}

// A float32 tensor of `shape` that repeats `offset + scale * draw(position)`.
ValueId stored_values(Builder& b, ValueId shape, double (*draw)(int64_t), float offset, float scale) {
  std::vector<float> values(kStoredValues);
  for (int64_t i = 0; i < kStoredValues; ++i) values[i] = static_cast<float>(offset + scale * draw(i));
  const auto number = [&](int64_t value) { return b.scalar(value, DType::kInt64); };
  const ValueId blank = b.op("Expand", {b.scalar(0, DType::kFloat32), shape});
  const ValueId positions = b.op("Range", {number(0), b.op("Size", {blank}), number(1)});
  const ValueId table = b.constant(Constant::of(Tensor::of({kStoredValues}, values)));
  return b.op("Reshape", {b.op("Gather", {table, b.op("Mod", {positions, number(kStoredValues)})}), shape});
}

// Each sample is the likeliest class.
ValueId settle_multinomial(Rewriter& b, const Node& node) {
  const ValueId likeliest = b.op("ArgMax", {b.mapped(node.input(0))}, {{"axis", 1}});
  return b.op("Expand", {likeliest, b.integers({1, setting<int64_t>(node, "sample_size", 1)})});
}

ValueId settle(Rewriter& b, const Node& node) {
  if (node.op == "Multinomial") return settle_multinomial(b, node);
  const ValueId like = b.mapped(node.input(0));
  const ValueId shape = like == ValueId::kNone ? b.integers(setting(node, "shape", Integers())) : b.op("Shape", {like});
  if (node.op == "Bernoulli") {
    return b.op("Less", {stored_values(b, shape, uniform, 0, 1), b.cast(like, DType::kFloat32)});
  }
  if (node.op.starts_with("RandomNormal")) {
    return stored_values(b, shape, normal, setting(node, "mean", 0.0F), setting(node, "scale", 1.0F));
  }
  const float low = setting(node, "low", 0.0F);
  return stored_values(b, shape, uniform, low, setting(node, "high", 1.0F) - low);
}

// Nothing is dropped.
Values settle_dropout(Rewriter& b, const Node& node) {
  const ValueId x = b.mapped(node.input(0));
  return {x, b.op("Expand", {b.scalar(1, DType::kBool), b.op("Shape", {x})})};
}

}  // namespace

bool has_randomness(const Graph& graph) {
  bool found = false;
  for_each_node(graph.body, [&](const Node& node) { found = found || is_random(graph, node); });
  return found;
}

Graph settle_randomness(const Graph& graph) {
  if (!has_randomness(graph)) return graph;
  return rewrite(graph, [&](Rewriter& b, const Node& node) {
    if (!is_random(graph, node)) return false;
    b.replace(node, node.op == "Dropout" ? settle_dropout(b, node)
                                         : Values{b.cast(settle(b, node), graph.type(node.output()).dtype)});
    return true;
  });
}

}  // namespace burnish
