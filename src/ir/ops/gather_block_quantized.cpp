// GatherBlockQuantized(table, indices, scales, zero_points?). The table is int4 or uint4, or is uint8 with numbers of
// `bits` bits packed along its last axis. Zero points have its type. The decomposition reads only the slices that the
// indices name, with Gathers and element-wise operators, so the engine still skips padding after it.
#include "base/arithmetic.h"
#include "ir/builder.h"
#include "ir/ops/indices.h"
#include "ir/ops/operands.h"
#include "ir/ops/ort_quantized.h"

namespace burnish::ops {
namespace {

constexpr ValueId kNone = ValueId::kNone;

enum Input : uint8_t { kTable, kIndices, kScales, kZeroPoints, kInputCount };

struct Table {
  Table(const Attributes& attributes, const TensorType& data, const TensorType& scales, const TensorType& zero_points)
      : dtype(data.dtype),
        bits(is_packed(dtype) ? bit_width(dtype) : attributes.integer("bits")),
        block(attributes.integer("block_size")),
        gather_axis(normalize_axis(attributes.integer("gather_axis"), data.rank())),
        block_axis(normalize_axis(attributes.integer("quantize_axis"), data.rank())) {
    if (dtype != DType::kUint8 && dtype != DType::kInt4 && dtype != DType::kUint4) {
      fail("expected a table of int4, uint4 or uint8, got {}", data);
    }
    if (bits != 2 && bits != 4 && bits != 8) fail("numbers of {} bits are not supported, only of 2, 4 and 8", bits);
    if (block < 1) fail("the block size {} is not positive", block);
    for (int axis = 0; axis < data.rank(); ++axis) shape.push_back(data.fixed(axis));
    if (dtype == DType::kUint8) shape[last()] *= 8 / bits;
    Extents blocks = shape;
    blocks[block_axis] = ceil_div(shape[block_axis], block);
    expect_floating(scales);
    expect_shape(scales, shape_of(blocks));
    if (!zero_points.present()) return;
    if (dtype == DType::kUint8) blocks[last()] = ceil_div(blocks[last()] * bits, 8);
    expect_same_dtype(data, zero_points);
    expect_shape(zero_points, shape_of(blocks));
  }

  int64_t last() const { return shape.rank() - 1; }

  DType dtype;
  int64_t bits, block, gather_axis, block_axis;
  Extents shape;  // In numbers, not bytes.
};

Types infer(const TypeQuery& query) {
  const Table table(query.attributes, query.inputs[kTable], query.inputs[kScales], query.inputs[kZeroPoints]);
  const TensorType& indices = query.inputs[kIndices];
  expect_indices(indices);
  Shape shape = shape_of(table.shape);
  shape.insert(shape.erase(shape.begin() + table.gather_axis), indices.dims().begin(), indices.dims().end());
  return {{query.inputs[kScales].dtype, shape}};
}

// The table as uint8, with `bits` for each number and whole bytes for each row. Signed numbers are raised by 8.
ConstantPtr as_bytes(const Table& table, const ConstantPtr& data, int64_t bits) {
  if (table.dtype == DType::kUint8 && bits == table.bits) return data;
  Extents shape = table.shape;
  shape[table.last()] = ceil_div(shape.back() * bits, 8);
  const auto repack = [table, bits](std::span<const Tensor> sources, const TensorView& result) {
    const auto* from = static_cast<const uint8_t*>(sources[0].data);
    const uint8_t sign = table.dtype == DType::kInt4 ? 8 : 0;
    const int64_t width = table.shape.back();
    std::ranges::fill(result.elements<uint8_t>(), 0);
    for (int64_t row = 0; row < table.shape.count(0, table.shape.rank() - 1); ++row) {
      uint8_t* to = result.elements<uint8_t>().data() + row * result.shape.back();
      for (int64_t at = 0; at < width; ++at)
        put_code(to, at, bits, get_code(from, row * width + at, table.bits) ^ sign);
    }
  };
  return Constant::computed(DType::kUint8, shape, {data}, repack);
}

// 0, 0, ..., 1, 1, ...
ValueId each_repeated(Builder& b, int64_t times, int64_t count) {
  Integers indices(count);
  for (int64_t at = 0; at < count; ++at) indices[at] = at / times;
  return b.integers(indices);
}

// The numbers of the slices, as fp32, which holds every step here exactly.
ValueId look_up_numbers(Builder& b, const Table& table, const Values& inputs) {
  const int64_t bits = table.gather_axis == table.last() ? 8 : table.bits;
  const ValueId bytes = b.constant(as_bytes(table, b.graph().constant(inputs[kTable]), bits));
  const ValueId slices = b.op("Gather", {bytes, inputs[kIndices]}, {{"axis", table.gather_axis}});
  if (bits == 8) return b.cast(slices, DType::kFloat32);
  const int64_t width = table.shape.back();
  const ValueId repeated = b.op("Gather", {slices, each_repeated(b, 8 / bits, width)}, {{"axis", -1}});
  std::vector<float> shifts(width);
  for (int64_t at = 0; at < width; ++at) shifts[at] = 1 / static_cast<float>(1 << (at * bits % 8));
  const auto floor_of = [&](ValueId x, ValueId factor) { return b.op("Floor", {b.op("Mul", {x, factor})}); };
  const ValueId shifted =
      floor_of(b.cast(repeated, DType::kFloat32), b.constant(Constant::of(Tensor::of({width}, shifts))));
  const ValueId higher = floor_of(shifted, b.scalar(1.0 / (1 << bits), DType::kFloat32));
  return b.op("Sub", {shifted, b.op("Mul", {higher, b.scalar(1 << bits, DType::kFloat32)})});
}

// From one number for each block of the table, one that broadcasts to each element of the slices.
ValueId look_up_blocks(Builder& b, const Table& table, const ConstantPtr& per_block, ValueId indices) {
  const auto blocks = [&] { return each_repeated(b, table.block, table.shape[table.block_axis]); };
  const bool along = table.block_axis == table.gather_axis;
  const ValueId slices = b.op("Gather", {b.constant(per_block), along ? b.op("Gather", {blocks(), indices}) : indices},
                              {{"axis", table.gather_axis}});
  if (along || per_block->shape()[table.block_axis] == 1) return slices;
  const int64_t axis = table.block_axis - (table.block_axis > table.gather_axis ? table.shape.rank() : 0);
  return b.op("Gather", {slices, blocks()}, {{"axis", axis}});
}

// As fp32, and raised like the table's numbers.
ConstantPtr zero_points_of(const Table& table, const ConstantPtr& given, const Extents& shape) {
  if (table.dtype == DType::kUint8) return unpacked_codes(given, table.bits, shape);
  const uint8_t sign = table.dtype == DType::kInt4 ? 8 : 0;
  const auto unpack = [sign](std::span<const Tensor> sources, const TensorView& result) {
    const auto numbers = result.elements<float>();
    for (int64_t at = 0; at < std::ssize(numbers); ++at) {
      numbers[at] = static_cast<float>(get_code(static_cast<const uint8_t*>(sources[0].data), at, 4) ^ sign);
    }
  };
  return Constant::computed(DType::kFloat32, shape, {given}, unpack);
}

Values decompose(Builder& b, const Attributes& attributes, const Values& inputs) {
  const Table table(attributes, b.type(inputs[kTable]), b.type(inputs[kScales]), b.type(inputs[kZeroPoints]));
  for (const size_t input : {kTable, kScales, kZeroPoints}) {
    if (inputs[input] != kNone && !b.graph().constant(inputs[input])) fail("its table must be a constant");
  }
  const ConstantPtr scales = b.graph().constant(inputs[kScales]);
  const ConstantPtr given = b.graph().constant(inputs[kZeroPoints]);
  const ValueId zeros = given
                            ? look_up_blocks(b, table, zero_points_of(table, given, scales->shape()), inputs[kIndices])
                            : b.scalar(table.dtype == DType::kUint4 ? 0 : 1 << (table.bits - 1), DType::kFloat32);
  const ValueId steps = b.op("Sub", {look_up_numbers(b, table, inputs), zeros});
  const ValueId factors = look_up_blocks(b, table, Constant::cast(scales, DType::kFloat32), inputs[kIndices]);
  return {b.cast(b.op("Mul", {steps, factors}), scales->dtype())};
}

}  // namespace

std::vector<Operator> gather_block_quantized() {
  return {{.name = kGatherBlockQuantized,
           .min_inputs = 3,
           .max_inputs = kInputCount,
           .attributes = {{"bits", 4}, {"block_size", 128}, {"gather_axis", 0}, {"quantize_axis", 1}},
           .infer = infer,
           .decompose = decompose,
           .element_type = [](const TypeQuery& query, size_t) { return query.inputs[kScales].dtype; },
           .since = 1,
           .takes_packed = true}};
}

}  // namespace burnish::ops
