#include "python/arrays.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/packed.h"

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

// NumPy lacks these types. ml_dtypes adds them under the same names, with a byte for each packed element.
bool is_extension_type(DType dtype) {
  const auto has = [&](const Kind& kind) { return std::ranges::count(kind.dtypes, dtype) > 0; };
  return is_real(dtype) && std::ranges::none_of(kKinds, has);
}

DType storage_of(DType extension_type) { return bit_width(extension_type) > 8 ? DType::kUint16 : DType::kUint8; }

nb::object extension_array_of(Tensor tensor) {
  const DType dtype = tensor.dtype;
  const nb::object numpy_type = nb::module_::import_("burnish._arrays").attr("numpy_type")(to_string(dtype));
  if (is_packed(dtype)) {
    const Tensor codes = Tensor::allocate(DType::kUint8, tensor.shape);
    read_codes(tensor, 0, tensor.count(), codes.elements<uint8_t>().data());
    tensor = codes;
  }
  tensor.dtype = storage_of(dtype);
  return array_of(std::move(tensor)).attr("view")(numpy_type);
}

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

std::optional<Tensor> tensor_of(nb::handle array) {
  const std::optional<DType> dtype = dtype_from_name(nb::cast<std::string>(array.attr("dtype").attr("name")));
  if (!dtype || !is_extension_type(*dtype)) return borrow_array(array);
  std::optional<Tensor> tensor = borrow_array(array.attr("view")(to_string(storage_of(*dtype))));
  if (tensor && is_packed(*dtype)) {
    Tensor packed = Tensor::allocate(*dtype, tensor->shape);
    write_codes(packed, 0, packed.count(), tensor->elements<uint8_t>().data());
    return packed;
  }
  if (tensor) tensor->dtype = *dtype;
  return tensor;
}

nb::object array_of(Tensor tensor) {
  if (is_extension_type(tensor.dtype)) return extension_array_of(std::move(tensor));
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
