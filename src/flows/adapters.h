#pragma once

// The way to python/burnish/_workflows.

#include <string>

#include "flows/workflow.h"
#include "workflow/cache/cache.h"

namespace burnish::flows {

Field call_adapter(Host& host, const std::string& function, const Field& arguments);

/// Of a Python package. Never in the plain executable.
bool is_installed(Host& host, std::string_view package);

Field field_of(const Hook& hook);

/// The hook's script, and the Python files in its `script_dir` and beside it, which it may import.
std::vector<std::filesystem::path> files_of(const Hook& hook);
/// The file, or all that are in the folder, sorted. None where there is no such thing.
std::vector<std::filesystem::path> files_under(const std::filesystem::path& path);
/// Changes with the function, its arguments and those files.
std::string fingerprint_of(const Hook& hook, const Cache& cache);

}  // namespace burnish::flows
