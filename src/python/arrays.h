#pragma once

// NumPy arrays as tensors and back, without copying.
#include <nanobind/nanobind.h>

#include <optional>

#include "base/tensor.h"

namespace burnish::python {

namespace nb = nanobind;

/// The array's own elements, or nothing unless they are numbers, contiguous, aligned and in this machine's byte order.
/// The last copy of the tensor must be destroyed under the GIL.
std::optional<Tensor> borrow_array(nb::handle array);

nb::object array_of(Tensor tensor);

}  // namespace burnish::python
