#pragma once

#include <span>
#include <string_view>

#include "base/function_ref.h"
#include "workflow/job/subject.h"

namespace burnish {

/// Each part starts with the job's options, and keeps those that apply to it. A size is for every part that has that
/// dimension, or with a name such as "unet.batch_size" for one. `complete` adds the sizes that follow from those given.
/// Fails on a name that no part has, with the part `example` in its advice.
void share_out_options(std::span<Subject> parts, std::string_view example, FunctionRef<void(DimSizes&)> complete);

}  // namespace burnish
