#include "compiler/gpu/ops.h"

#include "compiler/image/ops.h"
#include "ir/ops/attention.h"
#include "ir/ops/matrix_product.h"
#include "ir/ops/support.h"

namespace burnish::gpu_ops {
namespace {

Types infer_product(const TypeQuery& query) {
  TensorType right = query.inputs[1];
  std::swap(right.shape.value().at(right.rank() - 2), right.shape->back());
  const Shape shape = ops::product_shape(query.inputs[0], right).value();
  if (query.inputs[2].present()) ops::expect_same_size(query.inputs[2].dim(0), shape.back(), "the bias's size");
  return {{right.dtype, shape}};
}

Types infer_attention(const TypeQuery& query) {
  const Attributes& attributes = query.attributes;
  Types inputs(query.inputs.begin(), query.inputs.end());
  for (const size_t input : {ops::kQuery, ops::kKey, ops::kValue}) {
    if (inputs[input].rank() != 3) continue;
    inputs[input].shape->back() = attributes.integer(input == ops::kQuery ? "heads" : "kv_heads") *
                                  attributes.integer(input == ops::kValue ? "value_size" : "key_size");
  }
  return find_operator("Attention")->infer({attributes, inputs});
}

Types infer_norm(const TypeQuery& query) {
  Shape shape;
  for (size_t term = 2; term < query.inputs.size(); term += 2) {
    const TensorType& source = query.inputs[term + 1];
    Shape own = query.inputs[term].present() ? query.inputs[term].dims() : source.dims();
    if (query.inputs[term].present()) own.push_back(source.dim(1));
    shape = broadcast(shape, own);
  }
  return {{static_cast<DType>(query.attributes.integer("to")), shape}};
}

Attributes attention_attributes() {
  Attributes attributes = find_operator("Attention")->attributes;
  attributes.set("starts", Integers{0, 0, 0});
  attributes.set("key_size", 0);
  attributes.set("value_size", 0);
  return attributes;
}

}  // namespace

const Operator& product() {
  static const Operator kDefinition{.name = "Product",
                                    .min_inputs = 2,
                                    .max_inputs = 4,
                                    .attributes = image_ops::with_epilogue({}, {}),
                                    .infer = infer_product};
  return kDefinition;
}

const Operator& attention() {
  static const Operator kDefinition{.name = "TiledAttention",
                                    .min_inputs = 3,
                                    .max_inputs = ops::kAttentionInputs,
                                    .attributes = attention_attributes(),
                                    .infer = infer_attention};
  return kDefinition;
}

const Operator& norm() {
  static const Operator kDefinition{.name = "RowNorm",
                                    .max_inputs = Operator::kVariadic,
                                    .attributes = {{"epsilon", 0.0F}, {"to", 0}},
                                    .infer = infer_norm};
  return kDefinition;
}

}  // namespace burnish::gpu_ops
