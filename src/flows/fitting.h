#pragma once

#include "flows/field.h"
#include "workflow/calls/batch.h"

namespace burnish::flows {

/// The inputs as a model takes them: named, cast and padded to suit it, and with any mask, token types, positions and
/// empty caches that they lack. `renamed` has the model's names by those that it first had.
Batch fit_to(const Signature& signature, const Batch& inputs, const Field& renamed = {});
bool accepts(const Signature& signature, const Batch& inputs);

}  // namespace burnish::flows
