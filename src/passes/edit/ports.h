#pragma once

// Changes to what a graph takes and gives. Each fails, listing those that there are, on a name that the graph lacks.

#include <map>
#include <span>
#include <string>

#include "ir/builder.h"

namespace burnish {

/// New names by old ones.
using Renames = std::map<std::string, std::string>;

size_t input_position(const Graph& graph, const std::string& name);
size_t output_position(const Graph& graph, const std::string& name);

Graph rename_inputs(Graph graph, const Renames& names);
Graph rename_outputs(Graph graph, const Renames& names);
/// `order` has the present position of each input, in its new place.
Graph reorder_inputs(Graph graph, std::span<const int64_t> order);

/// For a graph with no origin: another name for a dimension, wherever it is used.
Graph rename_dimension(Graph graph, const std::string& name, const std::string& new_name);
/// For one with an origin: the name that its file declares for one axis. An input's may be fixed; it then comes free.
Graph name_input_axis(Graph graph, const std::string& input, int64_t axis, const std::string& name);
Graph name_output_axis(Graph graph, const std::string& output, int64_t axis, const std::string& name);
/// Each size above zero fixes its axis, and all others of the same name. Fails where the graph has another number.
Graph fix_input_shape(Graph graph, const std::string& input, std::span<const int64_t> sizes);

/// The input becomes what `make` builds, from the other inputs or from new ones, which take its place.
Graph replace_input(const Graph& graph, const std::string& name, FunctionRef<ValueId(Builder&)> make);
/// The output becomes what `make` builds from it.
Graph replace_output(const Graph& graph, const std::string& name, FunctionRef<ValueId(Builder&, ValueId)> make);
Graph with_input_type(const Graph& graph, const std::string& name, DType dtype);
Graph with_output_type(const Graph& graph, const std::string& name, DType dtype);

/// Only nodes that can do without them may read these inputs.
Graph remove_inputs(const Graph& graph, std::span<const std::string> names);
/// Makes constants of the inputs that have a default.
Graph freeze_presets(Graph graph);
/// Adds outputs, under the values' own names. Those that are outputs already are passed over.
Graph expose_values(Graph graph, std::span<const ValueId> values);

/// Null when the body has no input of that name.
const Value* find_input(const Graph& graph, std::string_view name);
/// Of a graph that is being built, which has that input.
ValueId input_named(const Builder& b, std::string_view name);

}  // namespace burnish
