#include "ir/ops/cast.h"

#include <cstring>

#include "base/packed.h"
#include "ir/builder.h"
#include "ir/ops/families.h"
#include "ir/ops/map.h"

namespace burnish::ops {
namespace {

Narrowing narrowing_of(const Attributes& attributes) {
  const bool saturate = attributes.integer("saturate") != 0;
  const std::string& mode = attributes.string("round_mode");
  if (mode == "up") return {saturate, Narrowing::Rounding::kUp};
  if (mode == "down") return {saturate, Narrowing::Rounding::kDown};
  if (mode == "nearest") return {saturate, Narrowing::Rounding::kNearest};
  fail("expected round_mode to be 'up', 'down' or 'nearest', got '{}'", mode);
}

Types cast_to(const TypeQuery& query, DType dtype) {
  narrowing_of(query.attributes);
  return with_contents(query, {dtype, query.inputs[0].shape}, [&](std::span<const Dim> operands) {
    const Dim& x = operands[0];
    if (dtype != DType::kBool || x == 0) return x;
    return x.value() || (x - 1).never_negative() ? Dim(1) : Dim::unknown();
  });
}

DType target_type(const TypeQuery& query, size_t /*output*/) { return dtype_attribute(query.attributes, "to"); }
DType second_type(const TypeQuery& query, size_t /*output*/) { return query.inputs[1].dtype; }

void run_cast(const Invocation& call) {
  const TensorView& input = call.inputs[0];
  const TensorView& output = call.outputs[0];
  const int64_t count = input.count();
  const bool narrow = is_packed(input.dtype) || is_packed(output.dtype) || is_minifloat(output.dtype);
  if (!narrow || input.dtype == output.dtype)
    return convert(input.dtype, input.data, 1, output.dtype, output.data, count);
  const Narrowing narrowing = narrowing_of(call.attributes);
  // Integers stay integers on the way, since they wrap where floats would saturate.
  const bool integers = !is_floating(input.dtype) && !is_floating(output.dtype);
  std::array<double, kRun> reals;
  std::array<int8_t, kRun> low_bytes;
  for (int64_t done = 0; done < count; done += kRun) {
    const int64_t run = std::min(kRun, count - done);
    if (integers && !is_packed(input.dtype)) {
      Line<int8_t>{input, 0, 1}.load(done, run, low_bytes.data());
      std::copy_n(low_bytes.begin(), run, reals.begin());
    } else {
      load_reals(input, done, run, reals.data());
    }
    if (!integers && !is_floating(output.dtype) && is_packed(output.dtype)) {
      // ONNX leaves a float that is out of range undefined. Its tests follow ml_dtypes, which gives zero.
      const auto [least, greatest] = limits_of<double>(output.dtype);
      for (double& x : std::span(reals).first(run)) x = x > least - 1 && x < greatest + 1 ? x : 0;
    }
    if (integers && !is_packed(output.dtype)) {
      convert(DType::kFloat64, reals.data(), 1, DType::kInt8, low_bytes.data(), run);
      convert(DType::kInt8, low_bytes.data(), 1, output.dtype, Line<int8_t>{output, 0, 1}.address(done), run);
    } else {
      store_reals(output, done, run, reals.data(), narrowing);
    }
  }
}

Values decompose_cast_like(Builder& b, const Attributes& attributes, const Values& inputs) {
  Attributes all = attributes;
  all.set("to", static_cast<int64_t>(b.type(inputs[1]).dtype));
  return {b.op("Cast", {inputs[0]}, all)};
}

Types infer_bit_cast(const TypeQuery& query) {
  const TensorType& x = query.inputs[0];
  const DType dtype = target_type(query, 0);
  if (bit_width(dtype) != bit_width(x.dtype)) fail("{} and {} differ in width", x.dtype, dtype);
  return {{dtype, x.shape}};
}

void run_bit_cast(const Invocation& call) {
  const TensorView& output = call.outputs[0];
  if (output.dtype == DType::kBool) {
    convert(DType::kUint8, call.inputs[0].data, 1, DType::kBool, output.data, output.count());  // Only 0 and 1.
  } else {
    std::memcpy(output.data, call.inputs[0].data, output.size_bytes());
  }
}

}  // namespace

DType dtype_attribute(const Attributes& attributes, std::string_view name, DType otherwise) {
  const int64_t number = attributes.integer(name);
  if (number == 0 && otherwise != DType::kUndefined) return otherwise;
  const auto dtype = dtype_from_number(number);
  if (!dtype) fail("there is no element type {}", number);
  return *dtype;
}

void load_reals(const TensorView& tensor, int64_t first, int64_t count, double* values) {
  const DType dtype = tensor.dtype;
  if (!is_packed(dtype)) return Line<double>{tensor, 0, 1}.load(first, count, values);
  std::array<uint8_t, kRun> codes;
  read_codes(tensor, first, count, codes.data());
  if (is_floating(dtype)) {
    for (int64_t i = 0; i < count; ++i) values[i] = decode_minifloat(dtype, codes[i]);
  } else {
    const auto sign = static_cast<int>(-limits_of<int64_t>(dtype).first);  // Zero for an unsigned type.
    for (int64_t i = 0; i < count; ++i) values[i] = (codes[i] ^ sign) - sign;
  }
}

void store_reals(const TensorView& tensor, int64_t first, int64_t count, const double* values, Narrowing narrowing) {
  const DType dtype = tensor.dtype;
  std::array<uint8_t, kRun> codes;
  if (is_minifloat(dtype)) {
    for (int64_t i = 0; i < count; ++i) codes[i] = encode_minifloat(dtype, values[i], narrowing);
  } else if (is_packed(dtype)) {
    convert(DType::kFloat64, values, 1, DType::kInt8, codes.data(), count);
  } else {
    return convert(DType::kFloat64, values, 1, dtype, Line<double>{tensor, 0, 1}.address(first), count);
  }
  write_codes(tensor, first, count, codes.data());
}

std::vector<Operator> cast() {
  return {
      {.name = "Cast",
       .kind = Operator::Kind::kElementwise,
       .attributes = {{"round_mode", "up"}, {"saturate", 1}, {"to", 0}},
       .infer = [](const TypeQuery& query) { return cast_to(query, target_type(query, 0)); },
       .reference = run_cast,
       .element_type = target_type,
       .takes_packed = true},
      {.name = "CastLike",
       .min_inputs = 2,
       .max_inputs = 2,
       .attributes = {{"round_mode", "up"}, {"saturate", 1}},
       .infer = [](const TypeQuery& query) { return cast_to(query, second_type(query, 0)); },
       .decompose = decompose_cast_like,
       .element_type = second_type,
       .since = 15,
       .takes_packed = true},
      {.name = "BitCast",
       .kind = Operator::Kind::kElementwise,
       .attributes = {{"to", 0}},
       .infer = infer_bit_cast,
       .reference = run_bit_cast,
       .element_type = target_type,
       .takes_packed = true},
  };
}

}  // namespace burnish::ops
