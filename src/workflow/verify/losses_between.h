#pragma once

#include <span>
#include <vector>

#include "workflow/samples/cases.h"
#include "workflow/verify/examinee.h"

namespace burnish {

/// The loss of `actual` on the samples among `cases`, or on all of them where none is one, for each counted output of
/// `expected` that both give in one shape and as numbers.
std::vector<Verification::Loss> losses_between(const Examinee& expected, const Examinee& actual,
                                               std::span<const Case> cases, Progress& progress);

}  // namespace burnish
