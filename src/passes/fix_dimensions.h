#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "ir/graph.h"

namespace burnish {

/// The graph with numbers in place of the named dimensions of its inputs. Fails on a name that no input has, and on a
/// size that the model does not take. In a graph with an origin, the names are those that its file declares.
Graph fix_dimensions(Graph graph, const std::map<std::string, int64_t>& sizes);

}  // namespace burnish
