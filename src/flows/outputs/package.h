#pragma once

#include "flows/outputs/records.h"

namespace burnish::flows {

/// Olive's Zipfile package: the Pareto front of each accelerator, ranked, and one ranking of them all.
void write_package(const Workflow& workflow, const Records& records, std::span<const Exploration> explorations,
                   const std::filesystem::path& file);

}  // namespace burnish::flows
