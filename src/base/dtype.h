#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

namespace burnish {

/// Element types. The numbers are those of ONNX's TensorProto.DataType.
enum class DType : uint8_t {
  kUndefined = 0,
  kFloat32 = 1,
  kUint8 = 2,
  kInt8 = 3,
  kUint16 = 4,
  kInt16 = 5,
  kInt32 = 6,
  kInt64 = 7,
  kString = 8,
  kBool = 9,
  kFloat16 = 10,
  kFloat64 = 11,
  kUint32 = 12,
  kUint64 = 13,
  kComplex64 = 14,
  kComplex128 = 15,
  kBFloat16 = 16,
  kFloat8E4M3FN = 17,
  kFloat8E4M3FNUZ = 18,
  kFloat8E5M2 = 19,
  kFloat8E5M2FNUZ = 20,
  kUint4 = 21,
  kInt4 = 22,
  kFloat4E2M1 = 23,
  kFloat8E8M0 = 24,
  kUint2 = 25,
  kInt2 = 26,
  kFloat6E2M3 = 27,
  kFloat6E3M2 = 28,
  kOpaque = 255,  ///< Not ONNX's: a sequence, a map, an optional, or a value of which nothing is known.
};

/// NumPy's name, such as "float32".
std::string to_string(DType dtype);
std::optional<DType> dtype_from_name(std::string_view name);
std::optional<DType> dtype_from_number(int64_t onnx_number);

/// Zero for strings and opaque values.
int bit_width(DType dtype);
bool is_floating(DType dtype);
/// Whether the elements are real numbers or booleans. The others are carried along, and never computed with.
bool is_real(DType dtype);
/// Whether several elements share a byte.
inline bool is_packed(DType dtype) { return bit_width(dtype) % 8 != 0; }

/// The bytes that `count` packed elements take. Fails on overflow.
int64_t byte_size(DType dtype, int64_t count);

template <class T>
consteval DType dtype_of() {
  if (std::is_same_v<T, float>) return DType::kFloat32;
  if (std::is_same_v<T, double>) return DType::kFloat64;
  if (std::is_same_v<T, int64_t>) return DType::kInt64;
  if (std::is_same_v<T, int32_t>) return DType::kInt32;
  if (std::is_same_v<T, uint64_t>) return DType::kUint64;
  if (std::is_same_v<T, uint32_t>) return DType::kUint32;
  if (std::is_same_v<T, int16_t>) return DType::kInt16;
  if (std::is_same_v<T, uint16_t>) return DType::kUint16;
  if (std::is_same_v<T, int8_t>) return DType::kInt8;
  if (std::is_same_v<T, uint8_t>) return DType::kUint8;
  if (std::is_same_v<T, bool>) return DType::kBool;
  return DType::kUndefined;
}

}  // namespace burnish
