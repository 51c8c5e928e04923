#pragma once

#include <memory>

#include "runners/worker.h"
#include "workflow/host/host.h"

namespace burnish::flows {

/// A model in OpenVINO's own format, on the CPU, through the `openvino` package. `host` must outlive it.
std::unique_ptr<Worker> open_openvino(Host& host, const std::filesystem::path& file, int threads);

}  // namespace burnish::flows
