#pragma once

#include <nanobind/nanobind.h>

#include <optional>
#include <vector>

#include "python/python_host.h"
#include "workflow/generation/generator.h"

namespace burnish::python {

/// What `_core.Session` holds.
struct OpenModel {
  PythonHost host;
  Source source;
  /// One, or an encoder-decoder's.
  std::vector<Session> parts;
  /// Made on first use.
  std::optional<Generator> generator;

  const Runner& runner() const { return *parts.back().runner; }
  /// Fails for an encoder-decoder, whose parts can only generate together.
  const Runner& only_runner() const;
};

/// Adds Port and Session.
void bind_session(nb::module_& module);
/// Adds what a session needs to generate.
void bind_generation(nb::module_& module, nb::class_<OpenModel>& session);

}  // namespace burnish::python
