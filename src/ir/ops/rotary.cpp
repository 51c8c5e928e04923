// Rotary, and the forms that ONNX and ONNX Runtime have for it.
#include "ir/ops/rotary.h"

#include "base/arithmetic.h"
#include "ir/ops/attention_forms.h"
#include "ir/ops/support.h"

namespace burnish::ops {
namespace {

Types infer_rotary(const TypeQuery& query) {
  const TensorType& x = query.inputs[0];
  const int64_t width = rotary_width(query.attributes, x);
  for (const TensorType& table : query.inputs.last(2)) {
    expect_same_dtype(x, table);
    const bool fits = table.rank() <= x.rank() && (table.fixed(-1) == width || table.fixed(-1) == width / 2);
    if (!fits) fail("a table of shape {} cannot turn {} elements of each row of {}", table.dims(), width, x);
    for (int64_t axis = -table.rank(); axis < -1; ++axis) {
      if (table.dim(axis) != 1) expect_same_size(x.dim(axis), table.dim(axis), "the rows to turn");
    }
  }
  expect_same_size(query.inputs[1].dim(-1), query.inputs[2].dim(-1), "the width of the tables");
  return same_as_floating_input(query);
}

ValueId columns(Builder& b, ValueId x, int64_t first, int64_t end, int64_t step = 1) {
  return b.op("Slice", {x, b.integers({first}), b.integers({end}), b.integers({-1}), b.integers({step})});
}

// Rows of pairs, from their first and second elements.
ValueId paired(Builder& b, ValueId first, ValueId second, bool interleaved) {
  if (!interleaved) return b.op("Concat", {first, second}, {{"axis", -1}});
  Integers shape(b.type(first).rank(), 0);
  shape.back() = 2 * b.type(first).fixed(-1);
  const ValueId pairs = b.op("Concat", {b.unsqueeze(first, {-1}), b.unsqueeze(second, {-1})}, {{"axis", -1}});
  return b.op("Reshape", {pairs, b.integers(shape)});
}

Values decompose_rotary(Builder& b, const Attributes& attributes, const Values& inputs) {
  check_operands(b, infer_rotary, attributes, inputs);
  const ValueId x = inputs[0];
  const int64_t size = b.type(x).fixed(-1);
  const int64_t width = rotary_width(attributes, b.type(x));
  const bool interleaved = attributes.integer("interleaved") != 0;
  const auto widened = [&](ValueId table) {
    return b.type(table).fixed(-1) == width ? table : paired(b, table, table, interleaved);
  };
  const ValueId part = width == size ? x : columns(b, x, 0, width);
  const ValueId first = interleaved ? columns(b, part, 0, width, 2) : columns(b, part, 0, width / 2);
  const ValueId second = interleaved ? columns(b, part, 1, width, 2) : columns(b, part, width / 2, width);
  const ValueId quarter_turn = paired(b, b.op("Neg", {second}), first, interleaved);
  const ValueId turned =
      b.op("Add", {b.op("Mul", {part, widened(inputs[1])}), b.op("Mul", {quarter_turn, widened(inputs[2])})});
  return {width == size ? turned : b.op("Concat", {turned, columns(b, x, width, size)}, {{"axis", -1}})};
}

// Checks what both forms have, and gives the number of heads. `heads_are_optional` lets the tables tell it.
int64_t count_heads(const Attributes& attributes, const TensorType& x, const TensorType& cos, const TensorType& sin,
                    bool heads_are_optional) {
  expect_floating(x);
  if (x.rank() != 4) expect_rank(x, 3);
  for (const TensorType* table : {&cos, &sin}) expect_same_dtype(x, *table);
  const int64_t given = attributes.integer("rotary_embedding_dim");
  const int64_t width = checked_multiply(cos.fixed(-1), 2);
  const int64_t heads = x.rank() == 4                                   ? 1
                        : heads_are_optional && given == 0 && width > 0 ? x.fixed(2) / width
                                                                        : attributes.integer("num_heads");
  if (heads < 1 || x.fixed(-1) % heads != 0) fail("{} heads do not divide the width of {}", heads, x);
  const int64_t size = x.fixed(-1) / heads;
  if (width != (given != 0 ? given : size) || width > size || sin.dim(-1) != cos.dim(-1)) {
    fail("tables of {} and {} cannot turn {} elements of heads of {}", cos, sin, given != 0 ? given : size, size);
  }
  return heads;
}

Types infer_onnx(const TypeQuery& query) {
  count_heads(query.attributes, query.inputs[0], query.inputs[1], query.inputs[2], false);
  const TensorType& positions = query.inputs[3];
  for (const TensorType& table : query.inputs.subspan(1, 2)) expect_rank(table, positions.present() ? 2 : 3);
  if (positions.present()) expect_rank(positions, 2);
  return {query.inputs[0]};
}

Values decompose_onnx(Builder& b, const Attributes& attributes, const Values& inputs) {
  check_operands(b, infer_onnx, attributes, inputs);
  const int64_t heads = count_heads(attributes, b.type(inputs[0]), b.type(inputs[1]), b.type(inputs[2]), false);
  const auto rows = [&](ValueId table) {
    return inputs[3] == ValueId::kNone ? table : b.op("Gather", {table, inputs[3]});
  };
  return {rotate_heads(b, inputs[0], heads, rows(inputs[1]), rows(inputs[2]), attributes.integer("interleaved") != 0)};
}

Types infer_ort(const TypeQuery& query) {
  if (query.attributes.integer("is_packed_batching") != 0) fail("is_packed_batching is not supported");
  if (query.attributes.real("scale") != 1) fail("a scale other than 1 is not supported");
  count_heads(query.attributes, query.inputs[0], query.inputs[2], query.inputs[3], true);
  for (const TensorType& table : query.inputs.last(2)) expect_rank(table, 2);
  const TensorType& positions = query.inputs[1];
  if (positions.rank() > 2 || (positions.rank() == 1 && positions.dim(0).value().value_or(1) != 1)) {
    fail("expected one position to start from, or one for each token, got {}", positions);
  }
  return {query.inputs[0]};
}

Values decompose_ort(Builder& b, const Attributes& attributes, const Values& inputs) {
  check_operands(b, infer_ort, attributes, inputs);
  const TensorType x = b.type(inputs[0]);
  ValueId positions = inputs[1];
  if (b.type(positions).rank() < 2) {
    positions = b.op("Add", {b.op("Reshape", {positions, b.integers({1, 1})}), b.positions(inputs[0], x.rank() - 2)});
  }
  return {rotate_heads(b, inputs[0], count_heads(attributes, x, b.type(inputs[2]), b.type(inputs[3]), true),
                       b.op("Gather", {inputs[2], positions}), b.op("Gather", {inputs[3], positions}),
                       attributes.integer("interleaved") != 0)};
}

}  // namespace

int64_t rotary_width(const Attributes& attributes, const TensorType& x) {
  const int64_t width = attributes.integer("width") == 0 ? x.fixed(-1) : attributes.integer("width");
  if (width < 2 || width % 2 != 0 || width > x.fixed(-1))
    fail("cannot turn {} elements of each row of {} in pairs", width, x);
  return width;
}

ValueId rotate_heads(Builder& b, ValueId x, int64_t heads, ValueId cos, ValueId sin, bool interleaved) {
  const TensorType type = b.type(x);
  const Integers head_axis = {type.rank() == 4 ? 1 : 2};
  const ValueId split = type.rank() == 4 ? x : b.op("Reshape", {x, b.integers({0, 0, heads, type.fixed(2) / heads})});
  const ValueId turned = b.op("Rotary", {split, b.unsqueeze(cos, head_axis), b.unsqueeze(sin, head_axis)},
                              {{"width", 2 * b.type(cos).fixed(-1)}, {"interleaved", interleaved ? 1 : 0}});
  return type.rank() == 4 ? turned : b.op("Reshape", {turned, b.integers({0, 0, type.fixed(2)})});
}

std::vector<Operator> rotary() {
  return {
      {.name = "Rotary",
       .min_inputs = 3,
       .max_inputs = 3,
       .attributes = {{"width", 0}, {"interleaved", 0}},  // Zero: the whole row.
       .infer = infer_rotary,
       .decompose = decompose_rotary},
      {.name = "RotaryEmbedding",
       .min_inputs = 3,
       .max_inputs = 4,
       .attributes = {{"interleaved", 0}, {"num_heads", 0}, {"rotary_embedding_dim", 0}},
       .infer = infer_onnx,
       .decompose = decompose_onnx,
       .since = 23},
      {.name = "com.microsoft.RotaryEmbedding",
       .min_inputs = 4,
       .max_inputs = 4,
       .attributes = {{"interleaved", 0},
                      {"num_heads", 0},
                      {"rotary_embedding_dim", 0},
                      {"is_packed_batching", 0},
                      {"scale", 1.0F}},
       .infer = infer_ort,
       .decompose = decompose_ort,
       .since = 1},
  };
}

}  // namespace burnish::ops
