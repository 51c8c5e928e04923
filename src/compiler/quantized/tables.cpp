#include "compiler/quantized/tables.h"

#include "ir/ops/indices.h"
#include "runtime/cpu/narrow/packed_gather.h"

namespace burnish {
namespace {

Types infer_packed_gather(const TypeQuery& query) {
  ops::expect_indices(query.inputs[ops::kGatherIndices]);
  Shape shape = query.inputs[ops::kGatherIndices].dims();
  shape.emplace_back(query.attributes.integer("width"));
  return {{DType::kFloat32, shape}};
}

/// GatherQuantized, with its table of `rows` rows and its scales in panels.
const Operator& packed_gather() {
  static const Operator kDefinition{
      .name = "PackedGather",
      .max_inputs = 4,
      .attributes = {{"bits", 8}, {"block_size", 0}, {"rotation", 1}, {"width", 0}, {"rows", 0}},
      .infer = infer_packed_gather};
  return kDefinition;
}

}  // namespace

bool gathers_from_panels(const Graph& graph, const Node& node) {
  // Without a shape, the operator's rule has not accepted the inputs.
  if (!node.is("GatherQuantized") || !graph.type(node.output()).shape) return false;
  for (const size_t input : {ops::kGatherTable, ops::kGatherScales, ops::kGatherFactors}) {
    if (node.input(input) != ValueId::kNone && !graph.constant(node.inputs[input])) return false;
  }
  return graph.constant(node.inputs[ops::kGatherTable])->rows() > 0;
}

ValueId build_packed_gather(Rewriter& b, const Node& node, int64_t panel_width) {
  const auto in_panels = [&](size_t input) {
    const ConstantPtr matrix = b.source().constant(node.input(input));
    return matrix ? b.constant(Constant::packed(matrix, panel_width)) : ValueId::kNone;
  };
  Attributes attributes = node.attributes;
  attributes.set("rows", b.source().constant(node.inputs[ops::kGatherTable])->rows());
  return b.node(packed_gather(),
                {in_panels(ops::kGatherTable), b.mapped(node.inputs[ops::kGatherIndices]),
                 in_panels(ops::kGatherScales), b.mapped(node.input(ops::kGatherFactors))},
                attributes)[0];
}

std::unique_ptr<Kernel> make_table_kernel(const Graph& graph, const Node& node) {
  if (node.definition != &packed_gather()) return nullptr;
  const TensorType& panels = graph.type(node.inputs[ops::kGatherTable]);
  const int64_t rows = node.attributes.integer("rows");
  return cpu::make_packed_gather({node.attributes, {panels.dtype, Shape{rows, panels.dim(1)}}}, rows);
}

}  // namespace burnish
