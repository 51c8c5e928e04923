#include "ir/ops/gather_quantized.h"

#include <algorithm>
#include <vector>

#include "base/convert.h"
#include "ir/builder.h"
#include "ir/ops/families.h"
#include "ir/ops/indices.h"
#include "ir/ops/operands.h"
#include "ir/ops/quantized_linear.h"

namespace burnish::ops {
namespace {

Types infer(const TypeQuery& query) {
  const TensorType& table = query.inputs[kGatherTable];
  const TensorType& factors = query.inputs[kGatherFactors];
  expect_rank(table, 2);
  const StoredRow row(query.attributes, table);
  if (row.width < 1 || row.width > row.depth || row.depth % kDepthStep != 0) {
    fail("the table's depth is {}, but must be a multiple of {} that holds {}", row.depth, kDepthStep, row.width);
  }
  check_weight(query.attributes, table, query.inputs[kGatherScales], {});
  if (factors.present()) {
    if (factors.dtype != DType::kFloat32) fail("expected factors of float32, got {}", factors);
    expect_shape(factors, {row.width});
  }
  expect_indices(query.inputs[kGatherIndices]);
  Shape shape = query.inputs[kGatherIndices].dims();
  shape.emplace_back(row.width);
  return {{DType::kFloat32, shape}};
}

Values decompose(Builder& b, const Attributes& attributes, const Values& inputs) {
  // In a graph with an origin, a node that its rule refused is still there.
  Types types(inputs.size());
  std::ranges::transform(inputs, types.begin(), [&](ValueId input) { return b.type(input); });
  infer({attributes, types});
  std::vector<ConstantPtr> sources;
  for (const size_t input : {kGatherTable, kGatherScales, kGatherFactors}) {
    sources.push_back(b.graph().constant(inputs[input]));
    if (inputs[input] != ValueId::kNone && !sources.back()) fail("the table of a GatherQuantized must be constant");
  }
  const StoredRow row(attributes, types[kGatherTable]);
  const auto restore_all = [row](std::span<const Tensor> parts, const TensorView& result) {
    const auto* scales = static_cast<const float*>(parts[1].data);
    std::vector<float> elements(row.depth);
    for (int64_t index = 0; index < result.shape[0]; ++index) {
      row.restore(parts[0].bytes() + byte_size(row.dtype, index * parts[0].shape[1]),
                  scales == nullptr ? nullptr : scales + index * (row.depth / row.block),
                  static_cast<const float*>(parts[2].data), elements.data());
      std::copy_n(elements.begin(), row.width, result.elements<float>().begin() + index * row.width);
    }
  };
  const std::string name = b.graph()[inputs[kGatherTable]].name;
  const ConstantPtr table = Constant::computed(DType::kFloat32, {sources[0]->rows(), row.width}, sources, restore_all);
  return {b.op("Gather", {b.constant(table, name), inputs[kGatherIndices]})};
}

}  // namespace

StoredRow::StoredRow(const Attributes& attributes, const TensorType& table)
    : dtype(table.dtype),
      bits(attributes.integer("bits")),
      depth(weight_depth(attributes, table)),
      block(block_of(attributes, "block_size", depth)),
      rotation(rotation_of(attributes, depth)),
      width(attributes.integer("width")) {}

void StoredRow::restore(const std::byte* stored, const float* scales, const float* factors, float* elements) const {
  if (dtype == DType::kUint8) {
    const auto* codes = reinterpret_cast<const uint8_t*>(stored);
    for (int64_t first = 0; first < depth; first += block, ++scales) {
      for (int64_t at = first; at < first + block; ++at) {
        elements[at] = static_cast<float>(get_weight(codes, at, bits) - (1 << (bits - 1))) * *scales;
      }
    }
  } else {
    convert(dtype, stored, 1, DType::kFloat32, elements, depth);
  }
  // The weights were divided by the rotation's size, so that it is its own inverse.
  rotate({elements, static_cast<size_t>(depth)}, rotation);
  for (int64_t at = 0; factors != nullptr && at < width; ++at) elements[at] *= factors[at];
}

bool looks_up_rows(const Node& node) {
  return node.is("GatherQuantized") || (node.is("Gather") && node.attributes.integer("axis") == 0);
}

ValueId restored_rows(Builder& b, const Attributes& attributes, ValueId rows, ValueId factors) {
  ValueId x = rotated(b, rows, attributes.integer("rotation"));
  if (const int64_t width = attributes.integer("width"); width < b.type(x).fixed(-1)) {
    x = b.op("Slice", {x, b.integers({0}), b.integers({width}), b.integers({-1})});
  }
  return factors == ValueId::kNone ? x : b.op("Mul", {x, factors});
}

std::vector<Operator> gather_quantized() {
  return {{.name = "GatherQuantized",
           .min_inputs = 2,
           .max_inputs = 4,
           .attributes = {{"bits", 8}, {"block_size", 0}, {"rotation", 1}, {"width", 0}},
           .infer = infer,
           .decompose = decompose}};
}

}  // namespace burnish::ops
