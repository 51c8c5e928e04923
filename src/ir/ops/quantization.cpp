#include <cmath>

#include "ir/ops/cast.h"
#include "ir/ops/families.h"
#include "ir/ops/map.h"

namespace burnish::ops {
namespace {

using Reals = std::array<double, kRun>;

// Adding and subtracting it rounds to the nearest integer, with ties to even, and compilers vectorize that.
template <class Real>
constexpr Real kRounder = sizeof(Real) == sizeof(float) ? 0x1.8p23 : 0x1.8p52;

template <class Real>
Real quantized(Real quotient, Real zero, Real least, Real greatest) {
  const Real clamped = std::min(greatest - zero, std::max(least - zero, quotient));  // NaN becomes the least.
  return clamped + kRounder<Real> - kRounder<Real> + zero;
}

void round_to(DType dtype, Reals& values, int64_t count) {
  Reals narrow;
  convert(DType::kFloat64, values.data(), 1, dtype, narrow.data(), count);
  convert(dtype, narrow.data(), 1, DType::kFloat64, values.data(), count);
}

// Scales and zero points are one for the tensor, for each slice along an axis, or for each block of slices.
void check_parameters(const TypeQuery& query) {
  const TensorType& x = query.inputs[0];
  const int64_t block = query.attributes.integer("block_size");
  if (block < 0) fail("the block size {} is negative", block);
  for (const TensorType& parameter : query.inputs.subspan(1)) {
    const auto extents = parameter.shape ? extents_of(parameter.dims()) : std::nullopt;
    if (!x.shape || !extents || extents->count() == 1) continue;
    const int64_t axis = normalize_axis(query.attributes.integer("axis"), x.rank());
    Shape expected{x.dim(axis)};
    if (block > 0) {
      expected = x.dims();
      expected[axis] = (x.dim(axis) - 1).floor_divided(block) + 1;
    }
    expect_rank(parameter, std::ssize(expected));
    for (int i = 0; i < extents->rank(); ++i) expect_same_size((*extents)[i], expected[i], "the number of scales");
  }
}

// Gives the scale or the zero point of each of a run of the first input's elements.
void load_parameters(const Invocation& call, size_t input, int64_t first, int64_t count, Reals& values) {
  const TensorView& parameter = call.inputs[input];
  if (!parameter.present() || parameter.count() == 1) {
    double value = 0;
    if (parameter.present()) load_reals(parameter, 0, 1, &value);
    std::fill_n(values.begin(), count, value);
    return;
  }
  const Extents& shape = call.inputs[0].shape;
  const int64_t axis = normalize_axis(call.attributes.integer("axis"), shape.rank());
  const int64_t block = call.attributes.integer("block_size");
  const int64_t size = shape[axis];
  const int64_t inner = shape.count(axis + 1, shape.rank());
  // Along the last axis, blocks share a parameter and slices do not. Along any other it is the reverse.
  const bool shared = (block > 0) == (inner == 1);
  for (int64_t done = 0; done < count;) {
    const int64_t within = (first + done) % inner;
    const int64_t slice = (first + done) / inner % size;
    const int64_t outer = (first + done) / inner / size;
    const int64_t index = block == 0 ? slice : (outer * parameter.shape[axis] + slice / block) * inner + within;
    int64_t length = std::min(count - done, inner > 1 ? inner - within : size - slice);
    if (inner == 1 && block > 0) length = std::min(length, block - slice % block);
    load_reals(parameter, index, shared ? 1 : length, &values[done]);
    if (shared) std::fill_n(&values[done], length, values[done]);
    done += length;
  }
}

// `compute` gets runs of elements, scales and zero points, and leaves its result in the first.
void for_each_run(const Invocation& call, Narrowing narrowing,
                  FunctionRef<void(Reals& x, Reals& scales, const Reals& zeros, int64_t count)> compute) {
  const int64_t total = call.inputs[0].count();
  Reals x;
  Reals scales;
  Reals zeros;
  for (int64_t done = 0; done < total; done += kRun) {
    const int64_t count = std::min(kRun, total - done);
    load_reals(call.inputs[0], done, count, x.data());
    load_parameters(call, 1, done, count, scales);
    load_parameters(call, 2, done, count, zeros);
    compute(x, scales, zeros, count);
    store_reals(call.outputs[0], done, count, x.data(), narrowing);
  }
}

DType quantized_type(const TypeQuery& query, size_t /*output*/) {
  const TensorType& zero = query.inputs[2];
  return dtype_attribute(query.attributes, "output_dtype", zero.present() ? zero.dtype : DType::kUint8);
}

DType division_type(const Attributes& attributes, DType scale) {
  const DType dtype =
      dtype_attribute(attributes, "precision", is_floating(scale) && !is_minifloat(scale) ? scale : DType::kFloat32);
  if (!is_floating(dtype) || is_minifloat(dtype)) fail("cannot divide with the precision of {}", dtype);
  return dtype;
}

Types infer_quantize(const TypeQuery& query) {
  check_parameters(query);
  division_type(query.attributes, query.inputs[1].dtype);
  const DType dtype = quantized_type(query, 0);
  if (query.inputs[2].present() && query.inputs[2].dtype != dtype) {
    fail("expected a zero point of {}, got {}", dtype, query.inputs[2]);
  }
  return {{dtype, query.inputs[0].shape}};
}

void run_quantize(const Invocation& call) {
  const DType dtype = call.outputs[0].dtype;
  const DType precision = division_type(call.attributes, call.inputs[1].dtype);
  const std::pair<double, double> limits = limits_of<double>(dtype);
  const Narrowing narrowing{.saturate = call.attributes.integer("saturate") != 0};
  for_each_run(call, narrowing, [&](Reals& x, Reals& scales, const Reals& zeros, int64_t count) {
    if (call.inputs[0].dtype != precision) round_to(precision, x, count);
    if (call.inputs[1].dtype != precision) round_to(precision, scales, count);
    for (int64_t i = 0; i < count; ++i) x[i] /= scales[i];
    round_to(precision, x, count);
    if (is_floating(dtype)) {
      for (int64_t i = 0; i < count; ++i) x[i] += zeros[i];
    } else {
      for (int64_t i = 0; i < count; ++i) x[i] = quantized(x[i], zeros[i], limits.first, limits.second);
    }
  });
}

DType dequantized_type(const TypeQuery& query, size_t /*output*/) {
  return dtype_attribute(query.attributes, "output_dtype", query.inputs[1].dtype);
}

Types infer_dequantize(const TypeQuery& query) {
  check_parameters(query);
  if (query.inputs[2].present()) expect_same_dtype(query.inputs[0], query.inputs[2]);
  const TensorType output{dequantized_type(query, 0), query.inputs[0].shape};
  expect_floating(output);
  return {output};
}

void run_dequantize(const Invocation& call) {
  for_each_run(call, {}, [](Reals& x, Reals& scales, const Reals& zeros, int64_t count) {
    for (int64_t i = 0; i < count; ++i) x[i] = static_cast<float>(x[i] - zeros[i]) * scales[i];
  });
}

// The outputs are the elements, their scale and their zero point.
DType dynamic_type(const TypeQuery& /*query*/, size_t output) { return output == 1 ? DType::kFloat32 : DType::kUint8; }

Types infer_dynamic(const TypeQuery& query) {
  if (query.inputs[0].dtype != DType::kFloat32) fail("expected float32 elements, got {}", query.inputs[0]);
  return {{DType::kUint8, query.inputs[0].shape}, {DType::kFloat32, Shape()}, {DType::kUint8, Shape()}};
}

void run_dynamic(const Invocation& call) {
  const std::span<const float> x = call.inputs[0].elements<const float>();
  float least = 0;
  float greatest = 0;
  for (const float element : x) {
    least = std::min(least, element);
    greatest = std::max(greatest, element);
  }
  const float scale = greatest == least ? 1 : (greatest - least) / 255;
  const float zero = quantized<float>(-least / scale, 0, 0, 255);
  std::ranges::transform(x, call.outputs[0].elements<uint8_t>().begin(), [=](float element) {
    return static_cast<uint8_t>(quantized<float>(element / scale, zero, 0, 255));
  });
  if (call.outputs.size() > 1) call.outputs[1].elements<float>()[0] = scale;
  if (call.outputs.size() > 2) call.outputs[2].elements<uint8_t>()[0] = static_cast<uint8_t>(zero);
}

}  // namespace

std::vector<Operator> quantization() {
  return {
      {.name = "QuantizeLinear",
       .min_inputs = 2,
       .max_inputs = 3,
       .attributes = {{"axis", 1}, {"block_size", 0}, {"output_dtype", 0}, {"precision", 0}, {"saturate", 1}},
       .infer = infer_quantize,
       .reference = run_quantize,
       .element_type = quantized_type,
       .takes_packed = true},
      {.name = "DequantizeLinear",
       .min_inputs = 2,
       .max_inputs = 3,
       .attributes = {{"axis", 1}, {"block_size", 0}, {"output_dtype", 0}},
       .infer = infer_dequantize,
       .reference = run_dequantize,
       .element_type = dequantized_type,
       .takes_packed = true},
      {.name = "DynamicQuantizeLinear", .infer = infer_dynamic, .reference = run_dynamic, .element_type = dynamic_type},
  };
}

}  // namespace burnish::ops
