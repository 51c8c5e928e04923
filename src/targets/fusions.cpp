#include "targets/fusions.h"

#include "passes/precision/narrow_forms.h"
#include "targets/fusions/fuser.h"

namespace burnish {

Graph fuse_for_target(const Graph& graph, const Target& target, DType dtype) {
  const Graph with_images = fusing::fuse_images(graph, target, dtype);
  fusing::Fuser b(with_images, target, dtype);
  return b.sweep([&](Rewriter& /*same*/, const Node& node) {
    return fuse_attention(b, node) || fuse_decoder_attention(b, node) || fuse_activation(b, node) ||
           fuse_residual(b, node);
  });
}

bool is_fusion(const Node& node) {
  return node.op.starts_with("com.microsoft.") && narrow_form_of(node, DType::kFloat16).has_value();
}

}  // namespace burnish
