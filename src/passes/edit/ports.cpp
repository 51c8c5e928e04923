#include "passes/edit/ports.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "base/error.h"
#include "ir/dead_code.h"
#include "ir/rewriter.h"
#include "ir/signature.h"
#include "passes/fix_dimensions.h"

namespace burnish {
namespace {

bool copy_all(Rewriter& /*b*/, const Node& /*node*/) { return false; }

void edit_origin(Graph& graph, FunctionRef<void(Origin&)> edit) {
  if (!graph.origin) return;
  Origin origin = *graph.origin;
  edit(origin);
  graph.origin = std::make_shared<const Origin>(std::move(origin));
}

std::map<std::string, Shape> with_keys_renamed(const std::map<std::string, Shape>& shapes, const Renames& names) {
  std::map<std::string, Shape> renamed;
  for (const auto& [name, shape] : shapes) renamed[names.contains(name) ? names.at(name) : name] = shape;
  return renamed;
}

void check_names_differ(const Graph& graph) {
  std::map<std::string, ValueId> seen;
  const auto note = [&](const std::string& name, ValueId value) {
    if (name.empty()) fail("a name cannot be empty");
    if (seen.emplace(name, value).first->second != value) fail("the name '{}' is taken", name);
  };
  for (const ValueId input : graph.body.inputs) note(graph[input].name, input);
  for (size_t position = 0; position < graph.output_names.size(); ++position)
    note(graph.output_names[position], graph.body.outputs[position]);
}

Shape with_axis_named(const Port& port, int64_t axis, const std::string& name) {
  if (!port.type.shape) fail("the shape of '{}' is not known", port.name);
  Shape shape = port.type.dims();
  shape[with_context(text("'{}'", port.name), [&] { return normalize_axis(axis, port.type.rank()); })] =
      Dim::symbol(name);
  return shape;
}

Dim with_symbol_renamed(const Dim& dim, const std::string& name, const std::string& new_name) {
  if (!dim.known()) return dim;
  Dim sum = dim.offset();
  for (const Dim::Term& term : dim.terms()) {
    Dim product = term.factor;
    for (const std::string& symbol : term.symbols) product = product * Dim::symbol(symbol == name ? new_name : symbol);
    sum = sum + product;
  }
  return sum;
}

}  // namespace

const Value* find_input(const Graph& graph, std::string_view name) {
  const auto found = std::ranges::find_if(graph.body.inputs, [&](ValueId input) { return graph[input].name == name; });
  return found == graph.body.inputs.end() ? nullptr : &graph[*found];
}

ValueId input_named(const Builder& b, std::string_view name) {
  // Inputs are declared before anything else takes a name.
  const std::vector<Value>& values = b.graph().values;
  return static_cast<ValueId>(std::ranges::find(values, name, &Value::name) - values.begin());
}

size_t input_position(const Graph& graph, const std::string& name) {
  const auto names = graph.body.inputs | std::views::transform([&](ValueId input) { return graph[input].name; });
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) fail("the model has no input '{}'; its inputs are: {}", name, join(names));
  return found - names.begin();
}

size_t output_position(const Graph& graph, const std::string& name) { return signature_of(graph).output_index(name); }

Graph rename_inputs(Graph graph, const Renames& names) {
  std::map<ValueId, std::string> chosen;
  for (const auto& [name, new_name] : names) chosen[graph.body.inputs[input_position(graph, name)]] = new_name;
  for (const auto& [input, name] : chosen) graph.values[index_of(input)].name = name;
  edit_origin(graph, [&](Origin& origin) { origin.input_shapes = with_keys_renamed(origin.input_shapes, names); });
  check_names_differ(graph);
  return graph;
}

Graph rename_outputs(Graph graph, const Renames& names) {
  std::map<size_t, std::string> chosen;
  for (const auto& [name, new_name] : names) chosen[output_position(graph, name)] = new_name;
  for (const auto& [position, name] : chosen) graph.output_names[position] = name;
  edit_origin(graph, [&](Origin& origin) { origin.output_shapes = with_keys_renamed(origin.output_shapes, names); });
  check_names_differ(graph);
  return graph;
}

Graph reorder_inputs(Graph graph, std::span<const int64_t> order) {
  const Values inputs = graph.body.inputs;
  if (!std::ranges::is_permutation(order, std::views::iota(int64_t{0}, std::ssize(inputs)))) {
    fail("[{}] is no order of the model's {} inputs", join(order), inputs.size());
  }
  std::ranges::transform(order, graph.body.inputs.begin(), [&](int64_t position) { return inputs[position]; });
  return graph;
}

Graph rename_dimension(Graph graph, const std::string& name, const std::string& new_name) {
  for (const ValueId input : graph.body.inputs) {
    for (Dim& dim : *graph.values[index_of(input)].type.shape) dim = with_symbol_renamed(dim, name, new_name);
  }
  if (auto limit = graph.dim_limits.extract(name)) graph.dim_limits[new_name] = std::move(limit.mapped());
  return rewrite(graph, &copy_all);
}

Graph name_input_axis(Graph graph, const std::string& input, int64_t axis, const std::string& name) {
  const size_t position = input_position(graph, input);
  const Shape declared = with_axis_named(signature_of(graph).inputs[position], axis, name);
  edit_origin(graph, [&](Origin& origin) { origin.input_shapes[input] = declared; });
  std::optional<Shape>& own = graph.values[index_of(graph.body.inputs[position])].type.shape;
  if (own) (*own)[normalize_axis(axis, std::ssize(*own))] = Dim::fresh();
  return rewrite(graph, &copy_all);
}

Graph name_output_axis(Graph graph, const std::string& output, int64_t axis, const std::string& name) {
  const Port port = signature_of(graph).outputs[output_position(graph, output)];
  const Shape declared = with_axis_named(port, axis, name);
  edit_origin(graph, [&](Origin& origin) { origin.output_shapes[output] = declared; });
  return graph;
}

Graph fix_input_shape(Graph graph, const std::string& input, std::span<const int64_t> sizes) {
  const size_t position = input_position(graph, input);
  const auto type = [&] { return signature_of(graph).inputs[position].type; };
  const auto refuse = [&] { fail("the input '{}' is {}, so its shape cannot be [{}]", input, type(), join(sizes)); };
  const auto own = [&]() -> std::optional<Shape>& {
    return graph.values[index_of(graph.body.inputs[position])].type.shape;
  };
  if (!type().shape) own() = Shape(sizes.size(), Dim::unknown());
  if (type().rank() != std::ssize(sizes)) refuse();
  for (int64_t axis = 0; axis < std::ssize(sizes); ++axis) {
    if (sizes[axis] <= 0) continue;
    const Dim size = type().dim(axis);
    if (size.value().value_or(sizes[axis]) != sizes[axis]) refuse();
    if (size.name() != nullptr) {
      graph = fix_dimensions(std::move(graph), {{*size.name(), sizes[axis]}});
    } else if (own()) {
      (*own())[axis] = sizes[axis];
    }
  }
  return rewrite(graph, &copy_all);
}

Graph replace_input(const Graph& graph, const std::string& name, FunctionRef<ValueId(Builder&)> make) {
  const auto position = static_cast<int64_t>(input_position(graph, name));
  Graph source = graph;
  source.values[index_of(graph.body.inputs[position])].name.clear();
  Rewriter b(source);
  b.replace(source.body.inputs[position], make(b));
  Graph result = b.sweep(&copy_all);
  Values& inputs = result.body.inputs;
  std::rotate(inputs.begin() + position + 1, inputs.begin() + std::ssize(graph.body.inputs), inputs.end());
  inputs.erase(inputs.begin() + position);
  return result;
}

Graph replace_output(const Graph& graph, const std::string& name, FunctionRef<ValueId(Builder&, ValueId)> make) {
  const size_t chosen = output_position(graph, name);
  Rewriter b(graph);
  b.apply(graph.body, &copy_all);
  for (size_t position = 0; position < graph.output_names.size(); ++position) {
    const ValueId value = b.mapped(graph.body.outputs[position]);
    b.output(graph.output_names[position], position == chosen ? make(b, value) : value);
  }
  return b.finish();
}

Graph with_input_type(const Graph& graph, const std::string& name, DType dtype) {
  const Value& old = graph[graph.body.inputs[input_position(graph, name)]];
  if (old.type.dtype == dtype) return graph;
  return replace_input(graph, name, [&](Builder& b) {
    const ConstantPtr preset = old.preset ? Constant::cast(old.preset, dtype) : nullptr;
    return b.cast(b.input(name, {dtype, old.type.shape}, old.range, preset), old.type.dtype);
  });
}

Graph with_output_type(const Graph& graph, const std::string& name, DType dtype) {
  return replace_output(graph, name, [&](Builder& b, ValueId value) { return b.cast(value, dtype); });
}

Graph remove_inputs(const Graph& graph, std::span<const std::string> names) {
  std::set<ValueId> removed;
  for (const std::string& name : names) removed.insert(graph.body.inputs[input_position(graph, name)]);
  Graph result = graph;
  remove_dead_code(result);
  const auto refuse = [&](ValueId input, const std::string& reader) {
    fail("the input '{}' cannot be removed, as {} needs it", graph[input].name, reader);
  };
  const auto detach = [&](const auto& self, Block& block) -> void {
    for (Node& node : block.nodes) {
      for (Block& inner : node.blocks) self(self, inner);
      for (int position = 0; position < std::ssize(node.inputs); ++position) {
        if (!removed.contains(node.inputs[position])) continue;
        const Operator* known = node.definition;
        if (known != nullptr && (position < known->min_inputs || known->max_inputs == Operator::kVariadic))
          refuse(node.inputs[position], to_string(node));
        node.inputs[position] = ValueId::kNone;
      }
    }
    for (const ValueId output : block.outputs) {
      if (removed.contains(output)) refuse(output, "an output");
    }
  };
  detach(detach, result.body);
  std::erase_if(result.body.inputs, [&](ValueId input) { return removed.contains(input); });
  return rewrite(result, &copy_all);
}

Graph freeze_presets(Graph graph) {
  std::erase_if(graph.body.inputs, [&](ValueId input) {
    Value& value = graph.values[index_of(input)];
    if (!value.preset) return false;
    value.constant = std::exchange(value.preset, nullptr);
    value.type.shape = shape_of(value.constant->shape());
    return true;
  });
  return rewrite(graph, &copy_all);
}

Graph expose_values(Graph graph, std::span<const ValueId> values) {
  for (const ValueId value : values) {
    const std::string& name = graph[value].name;
    if (name.empty() || std::ranges::count(graph.output_names, name) > 0) continue;
    graph.body.outputs.push_back(value);
    graph.output_names.push_back(name);
  }
  return graph;
}

}  // namespace burnish
