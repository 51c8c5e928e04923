#pragma once

#include "workflow/job/project.h"

namespace burnish {

/// A C program that calls this model once. The project's parts must have their probes.
std::string example_program(Host& host, const Project& project);

}  // namespace burnish
