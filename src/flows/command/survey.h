#pragma once

#include <string>
#include <vector>

#include "flows/workflow.h"
#include "workflow/host/host.h"

namespace burnish::flows {

/// Adds to the workflow's warnings and obstacles what this machine lacks for it: scripts, files and Python packages.
/// Downloads nothing. Returns the extras of Burnish that would bring the packages.
std::vector<std::string> survey(Host& host, Workflow& workflow, bool anything_is_timed, bool uses_ray);

/// What the processes that run models are given, with the ONNX Runtime of the system's Python environment.
std::map<std::string, std::string> variables_of(Host& host, const System& system);

}  // namespace burnish::flows
