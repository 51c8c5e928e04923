#pragma once

#include <nanobind/nanobind.h>

namespace burnish::python {

/// Adds `Session`, which `burnish.InferenceSession` derives from, and `Port`.
void bind_session(nanobind::module_& module);

}  // namespace burnish::python
