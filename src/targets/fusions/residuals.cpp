// The sum of a layer and its skip connection, with the layer's bias and the norm that follows.
#include <algorithm>

#include "targets/fusions/fuser.h"

namespace burnish::fusing {
namespace {

struct Residual {
  ValueId x;
  ValueId bias;
  ValueId skip;
};

bool is_row_norm(const Node& node) { return node.is("LayerNorm") || node.is("RMSNorm"); }

bool is_residual(const Fuser& b, const Node& sum) {
  const auto& shape = b.source().type(sum.input(0)).shape;
  return shape && shape == b.source().type(sum.input(1)).shape;
}

size_t layer_side(const Fuser& b, const Node& sum) { return biased_linear(b, sum.input(0)) != nullptr ? 0 : 1; }

Residual terms_of(Fuser& b, const Node& sum) {
  const size_t side = layer_side(b, sum);
  const auto [x, bias] = without_bias(b, sum.input(side));
  return {x, bias, b.mapped(sum.input(1 - side))};
}

Values skip_norm(Fuser& b, const Residual& terms, const Node& norm, size_t output_count) {
  if (norm.is("RMSNorm")) {
    return b.fused_outputs("SkipSimplifiedLayerNormalization",
                           {terms.x, terms.skip, b.mapped(norm.input(1)), terms.bias}, norm.attributes, output_count);
  }
  return b.fused_outputs("SkipLayerNormalization",
                         {terms.x, terms.skip, b.mapped(norm.input(1)), b.mapped(norm.input(2)), terms.bias},
                         norm.attributes, output_count);
}

// Where nothing else reads the sum.
bool fuse_into_norm(Fuser& b, const Node& norm, const Node& sum) {
  const Residual terms = terms_of(b, sum);
  if (const Values fused = skip_norm(b, terms, norm, 1); !fused.empty()) return b.replace_output(norm, fused[0]);
  if (terms.bias == kNone || !b.target().is_cpu() || !norm.is("LayerNorm")) return false;
  // ONNX Runtime would make that operator itself as it loads the file, unless the bias is added last.
  const ValueId total = b.op("Add", {b.op("Add", {terms.x, terms.skip}), terms.bias});
  return b.replace_output(
      norm, b.op("LayerNorm", {total, b.mapped(norm.input(1)), b.mapped(norm.input(2))}, norm.attributes));
}

// The norm that can be computed with a sum that goes on to the next skip connection too, or null.
const Node* norm_of_shared_sum(const Fuser& b, const Node& sum) {
  const std::vector<const Node*>& readers = b.usage().readers(sum.output());
  if (readers.size() < 2) return nullptr;
  const auto found = std::ranges::find_if(readers, [&](const Node* reader) {
    return is_row_norm(*reader) && b.source().constant(reader->input(1)) &&
           (reader->is("RMSNorm") || b.source().constant(reader->input(2)));
  });
  return found == readers.end() ? nullptr : *found;
}

// The fused node gives the sum as its fourth output. Asked again for the norm, the builder finds the same node.
Values fused_with_shared_sum(Fuser& b, const Node& norm, const Node& sum) {
  if (const Node* linear = biased_linear(b, sum.input(layer_side(b, sum)))) b.set_scope(linear->scope);
  const Residual terms = terms_of(b, sum);
  b.set_scope(norm.scope);
  return skip_norm(b, terms, norm, 4);
}

bool fuse_sum(Fuser& b, const Node& sum) {
  if (const Node* norm = norm_of_shared_sum(b, sum)) {
    const Values fused = fused_with_shared_sum(b, *norm, sum);
    if (!fused.empty()) return b.replace_output(sum, fused.back());
    b.set_scope(sum.scope);
  }
  if (!b.has_rank(sum.output(), 3)) return false;
  const Residual terms = terms_of(b, sum);
  return terms.bias != kNone && b.replace_output(sum, b.fused("BiasAdd", {terms.x, terms.bias, terms.skip}));
}

}  // namespace

bool fuse_residual(Fuser& b, const Node& node) {
  // Asking would leave a product that the rule for the norm then shares, under the sum's name.
  if (node.is("Add")) return !b.target().is_cpu() && is_residual(b, node) && fuse_sum(b, node);
  const Node* sum = is_row_norm(node) ? b.usage().producer(node.input(0), "Add") : nullptr;
  if (sum == nullptr || !is_residual(b, *sum)) return false;
  if (b.usage().sole_producer(node.input(0), "Add") != nullptr) return fuse_into_norm(b, node, *sum);
  if (norm_of_shared_sum(b, *sum) != &node) return false;
  const Values fused = fused_with_shared_sum(b, node, *sum);
  return !fused.empty() && b.replace_output(node, fused[0]);
}

}  // namespace burnish::fusing
