#pragma once

#include <string>

#include "workflow/host/host.h"

namespace burnish::flows {

/// A node's side of a cluster; both are JSON. A request with "accelerators" asks what this machine runs. One with an
/// "assignment" file has that trial run, and the file "result" written, and is answered with the entries to send back.
std::string serve_cluster(Host& host, const std::string& request);

}  // namespace burnish::flows
