#pragma once

#include <span>

#include "workflow/candidates/workshop.h"

namespace burnish {

/// Gives each of a language model's `results` that is running the start of its greedy answers to a few built-in
/// prompts, beside those of `baseline`. Where that fails, the report gets a note.
void compare_answers(Host& host, const Subject& subject, const Runner& baseline, std::span<Entrant* const> results,
                     Report& report);

}  // namespace burnish
