#pragma once

#include "workflow/generation/writer.h"

namespace burnish {

/// Answers each line that is typed, until the input ends. `request` has all but the prompts.
void converse(Writer& writer, const TextRequest& request, Progress& progress);

}  // namespace burnish
