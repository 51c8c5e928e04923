#pragma once

// A config names nodes as PyTorch's exporter does, and layers by their modules.

#include <string>
#include <string_view>
#include <vector>

#include "flows/field.h"
#include "ir/graph.h"

namespace burnish::flows {

/// Such as "model.layers.0.mlp.up_proj": from the name of the node's weights, else from its own. May be empty.
std::string module_of(const Graph& graph, const Node& node);

/// Whether `module` is the one that is named, with or without the modules around it.
bool is_module(std::string_view module, std::string_view name);

/// The graph's own names for the nodes in `list`. One that it lacks gets a warning.
std::vector<std::string> own_node_names(const Graph& graph, const Field& list, std::vector<std::string>& warnings);

}  // namespace burnish::flows
