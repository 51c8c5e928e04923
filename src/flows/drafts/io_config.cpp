#include "flows/drafts/io_config.h"

#include <algorithm>
#include <numeric>

#include "ir/caches.h"
#include "models/diffusion/parts.h"
#include "pipelines/denoise.h"
#include "workflow/diffusion/geometry.h"

namespace burnish::flows {
namespace {

// Olive's files list them among the inputs, though they are only settings of a PyTorch call.
constexpr std::string_view kNotTensors = "return_dict use_cache output_attentions output_hidden_states";

// As diffusers draws from a VAE's distribution.
ValueId drawn_latents(Builder& b, ValueId parameters) {
  const int64_t channels = b.type(parameters).fixed(1) / 2;
  const Values halves = b.node(*find_operator("Split"), {parameters, b.integers({channels, channels})}, {{"axis", 1}});
  const auto number = [&](double value) { return b.scalar(value, DType::kFloat32); };
  const ValueId deviation =
      b.op("Exp", {b.op("Mul", {b.op("Clip", {halves[1], number(-30), number(20)}), number(0.5)})});
  return b.op("Add", {halves[0], b.op("Mul", {deviation, b.op("RandomNormalLike", {halves[0]})})});
}

// What transformers uses for an input that a call leaves out.
std::optional<Graph> without_input(const Graph& graph, const std::string& name) {
  const bool has_default = name == kTokenMask || name == kTokenTypes || name == "position_ids";
  const auto is_past = [&](ValueId input) { return graph[input].name.starts_with(kPastPrefix); };
  if (!has_default || find_input(graph, kTokenIds) == nullptr || std::ranges::any_of(graph.body.inputs, is_past))
    return std::nullopt;
  return replace_input(graph, name, [&](Builder& b) {
    const ValueId ids = input_named(b, kTokenIds);
    const ValueId row =
        name == "position_ids" ? b.positions(ids, 1) : b.scalar(name == kTokenMask ? 1 : 0, DType::kInt64);
    return b.op("Expand", {row, b.op("Shape", {ids})});
  });
}

std::vector<std::string> input_names_of(const Graph& graph) {
  std::vector<std::string> names(graph.body.inputs.size());
  std::ranges::transform(graph.body.inputs, names.begin(), [&](ValueId input) { return graph[input].name; });
  return names;
}

// A name that the model lacks goes to the first of its own that is not named, as it would by position.
Renames match_names(std::vector<std::string> own, const std::vector<std::string>& wanted, const Field& list,
                    std::vector<std::string>& warnings) {
  std::vector<std::string> others;
  std::ranges::copy_if(wanted, std::back_inserter(others),
                       [&](const std::string& name) { return std::erase(own, name) == 0; });
  std::erase_if(
      own, [](const std::string& name) { return name.starts_with(kPastPrefix) || name.starts_with(kPresentPrefix); });
  Renames names;
  for (const std::string& name : others) {
    if (names.size() < own.size()) {
      names.emplace(own[names.size()], name);
    } else {
      warnings.push_back(list.remark("the model has nothing to call '{}'", name));
    }
  }
  return names;
}

void name_inputs(Piece& piece, const Field& list, std::vector<std::string>& warnings) {
  std::vector<std::string> wanted = list.strings();
  for (const std::string& setting : words_of(kNotTensors)) std::erase(wanted, setting);
  const Renames names = match_names(input_names_of(piece.graph), wanted, list, warnings);
  for (const std::string& name : input_names_of(piece.graph)) {
    if (names.contains(name) || std::ranges::count(wanted, name) > 0 || name.starts_with(kPastPrefix)) continue;
    if (std::optional<Graph> fewer = without_input(piece.graph, name)) {
      piece.graph = std::move(*fewer);
    } else {
      warnings.push_back(list.remark("the model takes '{}' too", name));
    }
  }
  piece.rename_inputs(names);
  const std::vector<std::string> present = input_names_of(piece.graph);
  std::vector<int64_t> order(present.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int64_t position) { return std::ranges::find(wanted, present[position]); });
  piece.graph = reorder_inputs(std::move(piece.graph), order);
}

// By axis, in either of the exporter's two spellings.
std::map<int64_t, std::string> free_axes(const Field& io_config, const std::string& input, size_t position) {
  const Field shapes = io_config["dynamic_shapes"];
  const Field of_shapes = !shapes.is_list()                  ? shapes[input]
                          : position < shapes.items().size() ? shapes.items()[position]
                                                             : Field();
  const Field axes = io_config["dynamic_axes"][input].otherwise(of_shapes);
  std::map<int64_t, std::string> names;
  if (axes.is_list()) {
    for (const int64_t axis : axes.integers()) names[axis];
    return names;
  }
  for (const auto& [axis, name] : axes.members()) {
    names[Field(axis).at(name.path()).integer()] = name.items().empty() ? "" : name.items().front().string();
  }
  return names;
}

}  // namespace

void follow_diffusion_script(Piece& piece) {
  Graph& graph = piece.graph;
  if (find_input(graph, kTokenIds) != nullptr) graph = with_input_type(graph, std::string(kTokenIds), DType::kInt32);
  if (piece.name == kUnet) {
    // The UNet spreads its timestep over a column, so a column of them serves as well.
    graph = replace_input(graph, kTimestepInput, [](Builder& b) {
      return b.unsqueeze(b.input(kTimestepInput, {DType::kFloat32, Shape{Dim::symbol("timesteps")}}), {1});
    });
  }
  if (piece.name == kVaeEncoder) {
    const std::string parameters = graph.output_names.front();
    graph = rename_outputs(replace_output(graph, parameters, &drawn_latents), {{parameters, kLatentInput}});
  }
}

DimSizes follow_io_config(Piece& piece, const Field& io_config, std::vector<std::string>& warnings) {
  if (io_config["input_names"].present()) name_inputs(piece, io_config["input_names"], warnings);
  piece.rename_outputs(
      match_names(piece.graph.output_names, io_config["output_names"].strings(), io_config["output_names"], warnings));

  Graph& graph = piece.graph;
  const std::vector<std::string> names = io_config["input_names"].strings();
  const std::vector<Field> types = io_config["input_types"].items();
  const std::vector<Field> shapes = io_config["input_shapes"].items();
  std::set<std::string> named;
  DimSizes example;
  for (size_t position = 0; position < names.size(); ++position) {
    const std::string& name = names[position];
    if (find_input(graph, name) == nullptr) continue;
    if (position < types.size())
      graph = with_input_type(graph, name, dtype_from_name(types[position].string()).value());
    std::vector<int64_t> sizes = position < shapes.size() ? shapes[position].integers() : std::vector<int64_t>();
    for (const auto& [axis, wanted] : free_axes(io_config, name, position)) {
      const TensorType type = find_input(graph, name)->type;
      if (axis < 0 || axis >= type.rank())
        io_config["dynamic_axes"][name].refuse("there is no axis {} in {}", axis, type);
      const int64_t size = axis < std::ssize(sizes) ? std::exchange(sizes[axis], 0) : 0;
      if (type.dim(axis).name() == nullptr) continue;
      // Axes that must agree have one name here, which is the first that they are given.
      std::string own = *type.dim(axis).name();
      const bool is_free = !dim_names(signature_of(graph)).contains(wanted);
      if (!wanted.empty() && !named.contains(own) && is_free)
        graph = rename_dimension(std::move(graph), std::exchange(own, wanted), wanted);
      named.insert(own);
      if (size > 0) example.emplace(own, size);
    }
    if (position < shapes.size())
      graph = with_context(shapes[position].path(), [&] { return fix_input_shape(graph, name, sizes); });
  }
  const std::set<std::string> free = dim_names(signature_of(graph));
  std::erase_if(example, [&](const auto& size) { return !free.contains(size.first); });
  return example;
}

}  // namespace burnish::flows
