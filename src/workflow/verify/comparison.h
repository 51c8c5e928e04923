#pragma once

// Comparing one part of two models.
#include <vector>

#include "workflow/samples/cases.h"
#include "workflow/verify/examinee.h"

namespace burnish {

/// The first graph's, with the sizes that the second fixes. Fails where they share no inputs or no output.
Signature common_signature(const Graph& expected, const Graph& actual);

/// Where they differ, adds their losses to `result`, and sets its mismatch unless it has one.
void compare_on(std::vector<Case> cases, Examinee& expected, const Examinee& actual, Verification& result,
                Progress& progress);

}  // namespace burnish
