#pragma once

#include "flows/stage.h"
#include "flows/workflow.h"
#include "workflow/cache/cache.h"

namespace burnish::flows {

/// Has the user's PyTorch load the model and export it into the cache, and fails unless the file gives PyTorch's own
/// answers. It is loaded even when that was done before, since only its weights tell whether it is the same.
Component export_with_pytorch(Host& host, Cache& cache, const InputModel& model, Progress& progress);

}  // namespace burnish::flows
