#pragma once

#include <filesystem>
#include <string>

#include "workflow/host/host.h"

namespace burnish {

/// `Host::download`, for a name that is no local path. Fails, saying so, when it is no hub model either.
std::filesystem::path download_named(Host& host, const std::string& name, const std::string& revision,
                                     Host::Files files);

}  // namespace burnish
