#pragma once

#include <string>
#include <string_view>

#include "flows/field.h"
#include "workflow/host/host.h"

namespace burnish::flows {

/// JSON with comments and trailing commas. Fails with the line and column of a mistake.
Field parse_lenient_json(std::string_view source);

/// A file of such JSON or of YAML, in any of the encodings that editors save.
Field read_config_file(Host& host, const std::filesystem::path& file);

}  // namespace burnish::flows
