#pragma once

// The rows that a HuggingfaceContainer loads. `load` has the arguments of `datasets.load_dataset`.

#include <optional>
#include <vector>

#include "flows/field.h"
#include "workflow/host/host.h"

namespace burnish::flows {

/// Those on this machine that the rows may come from.
std::vector<std::filesystem::path> local_files_of(const Field& load);

/// Whether they are plain JSON, CSV or text files, which are read with no `datasets`.
bool is_read_natively(const Field& load);

/// Each is an object.
std::vector<Field> read_table(Host& host, const Field& load, std::optional<int64_t> most_rows);

}  // namespace burnish::flows
