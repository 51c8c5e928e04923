#pragma once

// NumPy arrays as tensors and back, without copying, unless their elements are packed.
#include <nanobind/nanobind.h>

#include <optional>

#include "base/tensor.h"

namespace burnish::python {

namespace nb = nanobind;

/// The array's own elements, or nothing unless they are numbers, contiguous, aligned and in this machine's byte order.
/// The last copy of the tensor must be destroyed under the GIL.
std::optional<Tensor> borrow_array(nb::handle array);

/// Likewise for a NumPy array, which may also have a type from ml_dtypes, such as bfloat16 or int4.
std::optional<Tensor> tensor_of(nb::handle array);

nb::object array_of(Tensor tensor);

}  // namespace burnish::python
