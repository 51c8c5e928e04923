#include "compiler/movement_kernels.h"

#include "runtime/cpu/movement.h"

namespace burnish {

std::unique_ptr<Kernel> make_movement_kernel(const Graph& graph, const Node& node, Isa isa) {
  const Attributes& attributes = node.attributes;
  if (node.is("Transpose")) return cpu::make_transpose(isa, attributes.integers("perm"));
  if (node.is("Slice")) return cpu::make_slice();
  if (node.is("Concat")) return cpu::make_concat(attributes.integer("axis"));
  if (node.is("Split")) return cpu::make_split(attributes.integer("axis"));
  if (node.is("Expand") || node.is("Tile")) return cpu::make_repeat();
  if (node.is("Pad")) return cpu::make_pad(ops::pad_mode(attributes));
  if (node.is("Trilu")) return cpu::make_trilu(attributes.integer("upper") != 0);
  if (node.is("Gather")) return cpu::make_gather(attributes.integer("axis"));
  if (node.is("GatherElements")) return cpu::make_gather_elements(attributes.integer("axis"));
  if (node.is("GatherND")) return cpu::make_gather_nd(attributes.integer("batch_dims"));
  if (node.is("ScatterND") && attributes.string("reduction") == "none") return cpu::make_scatter_nd();
  if (node.is("ConstantOfShape")) {
    const ConstantPtr& value = attributes.tensor("value");
    return cpu::make_fill(value ? value->materialize() : Tensor::of<float>({}, {0}));
  }
  if (node.is("DepthToSpace") || node.is("SpaceToDepth")) {
    return cpu::make_block_shuffle(isa, {.block = attributes.integer("blocksize"),
                                         .channel_first = attributes.string("mode") == "CRD",
                                         .to_space = node.is("DepthToSpace")});
  }
  if (node.is("TopK") && graph.type(node.inputs[0]).dtype == DType::kFloat32) {
    return cpu::make_top_k(attributes.integer("axis"), attributes.integer("largest") != 0);
  }
  return nullptr;
}

}  // namespace burnish
