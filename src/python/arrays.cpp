#include "python/arrays.h"

#include <nanobind/ndarray.h>

#include <algorithm>
#include <array>

#include "base/error.h"

namespace burnish::python {
namespace {

using Code = nb::dlpack::dtype_code;

struct Kind {
  /// Those of the buffer protocol. Their sizes vary by platform, so a type is told by kind and size together.
  std::string_view formats;
  Code code;
  std::array<DType, 4> dtypes;
};

constexpr auto kKinds = std::to_array<Kind>({
    {"bhilq", Code::Int, {DType::kInt8, DType::kInt16, DType::kInt32, DType::kInt64}},
    {"BHILQ", Code::UInt, {DType::kUint8, DType::kUint16, DType::kUint32, DType::kUint64}},
    {"efd", Code::Float, {DType::kFloat16, DType::kFloat32, DType::kFloat64}},
    {"?", Code::Bool, {DType::kBool}},
});

std::optional<DType> dtype_of_buffer(const Py_buffer& buffer) {
  std::string_view format = buffer.format;
  if (format.starts_with('=') || format.starts_with('@')) format.remove_prefix(1);
  for (const Kind& kind : kKinds) {
    if (format.size() != 1 || !kind.formats.contains(format[0])) continue;
    for (const DType dtype : kind.dtypes) {
      if (dtype != DType::kUndefined && bit_width(dtype) == 8 * buffer.itemsize) return dtype;
    }
  }
  return std::nullopt;
}

// Holding it stops the array from being resized.
struct Buffer : Py_buffer {
  Buffer() : Py_buffer{} {}
  ~Buffer() { PyBuffer_Release(this); }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
};

}  // namespace

std::optional<Tensor> borrow_array(nb::handle array) {
  const auto buffer = std::make_shared<Buffer>();
  if (PyObject_GetBuffer(array.ptr(), buffer.get(), PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) != 0) {
    PyErr_Clear();
    return std::nullopt;
  }
  const std::optional<DType> dtype = dtype_of_buffer(*buffer);
  if (!dtype || reinterpret_cast<uintptr_t>(buffer->buf) % buffer->itemsize != 0) return std::nullopt;
  Extents shape;
  for (int axis = 0; axis < buffer->ndim; ++axis) shape.push_back(buffer->shape[axis]);
  return Tensor{{*dtype, shape, buffer->buf}, buffer};
}

nb::object array_of(Tensor tensor) {
  const auto kind =
      std::ranges::find_if(kKinds, [&](const Kind& k) { return std::ranges::count(k.dtypes, tensor.dtype) > 0; });
  if (kind == kKinds.end()) fail("NumPy has no type for {}", tensor.dtype);
  std::array<size_t, kMaxRank> shape{};
  std::ranges::copy(tensor.shape, shape.begin());
  using Owner = std::shared_ptr<const void>;
  const nb::capsule owner(new Owner(std::move(tensor.owner)),
                          [](void* held) noexcept { delete static_cast<Owner*>(held); });
  const nb::dlpack::dtype dtype{static_cast<uint8_t>(kind->code), static_cast<uint8_t>(bit_width(tensor.dtype)), 1};
  return nb::ndarray<nb::numpy>(tensor.data, tensor.shape.rank(), shape.data(), owner, nullptr, dtype).cast();
}

}  // namespace burnish::python
