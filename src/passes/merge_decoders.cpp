#include "passes/merge_decoders.h"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "base/error.h"
#include "ir/caches.h"
#include "ir/dead_code.h"
#include "ir/operator.h"
#include "ir/signature.h"
#include "passes/share_weights.h"

namespace burnish {
namespace {

const Port* find_port(const std::vector<Port>& ports, const std::string& name) {
  const auto found = std::ranges::find(ports, name, &Port::name);
  return found == ports.end() ? nullptr : &*found;
}

// A type that holds in both branches. `apart` is the size of an axis for which each has a symbol of its own.
TensorType either(const Port& first, const Port& later, FunctionRef<Dim(const Dim& later)> apart) {
  const bool ranked = first.type.shape && later.type.shape;
  if (first.type.dtype != later.type.dtype || (ranked && first.type.rank() != later.type.rank())) {
    fail("'{}' is {} in the decoder, but {} in the one with past", first.name, first.type, later.type);
  }
  if (!ranked) return {.dtype = first.type.dtype, .encoded = first.type.encoded};
  Shape shape = first.type.dims();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Dim& other = later.type.dims()[axis];
    if (shape[axis] == other || (other.value() && !shape[axis].value())) continue;
    shape[axis] = shape[axis].value() && !other.value() ? other : apart(other);
  }
  return {first.type.dtype, shape};
}

std::vector<Port> merged_inputs(const Signature& first_step, const Signature& with_past) {
  std::vector<Port> inputs = first_step.inputs;
  for (const Port& later : with_past.inputs) {
    const auto first = std::ranges::find(inputs, later.name, &Port::name);
    if (first == inputs.end()) {
      inputs.push_back(later);
      continue;
    }
    int named = 0;
    first->type = either(*first, later, [&](const Dim&) {
      return Dim::symbol(text("{}_sequence_length{}", later.name, named++ == 0 ? "" : std::to_string(named)));
    });
  }
  if (find_port(inputs, std::string(kUseCacheBranch)) != nullptr) fail("one of the decoders is merged already");
  inputs.push_back({std::string(kUseCacheBranch), {DType::kBool, Shape{1}}});
  return inputs;
}

std::vector<Port> merged_outputs(const Signature& first_step, const Signature& with_past) {
  for (const Port& output : with_past.outputs) {
    if (find_port(first_step.outputs, output.name) == nullptr) {
      fail("the decoder with past has the output '{}', which the other lacks", output.name);
    }
  }
  std::vector<Port> outputs = first_step.outputs;
  for (Port& output : outputs) {
    if (const Port* later = find_port(with_past.outputs, output.name)) {
      output.type = either(output, *later, [](const Dim& size) { return size.value() ? Dim::unknown() : size; });
    } else if (!output.type.shape || output.type.rank() == 0) {
      fail("the decoder with past lacks the output '{}', and {} has no empty form", output.name, output.type);
    } else if (output.type.dim(0).value()) {
      output.type.shape->front() = Dim::unknown();
    }
  }
  return outputs;
}

// Operators that Burnish only carries cannot be spelled for another opset.
void check_carried(const Graph& graph, const Origin& merged) {
  for_each_node(graph.body, [&](const Node& node) {
    if (node.definition != nullptr || !graph.origin || !graph.origin->opsets.contains(node.domain)) return;
    const int64_t own = graph.origin->opsets.at(node.domain);
    const int64_t other = merged.opsets.at(node.domain);
    if (own != other) fail("{} is of opset {}, but the other decoder is of opset {}", node, own, other);
  });
}

Origin merged_origin(const Graph& first_step, const Graph& with_past) {
  Origin origin;
  for (const Graph* graph : {&first_step, &with_past}) {
    if (!graph->origin) continue;
    origin.ir_version = std::max(origin.ir_version, graph->origin->ir_version);
    for (const auto& [domain, opset] : graph->origin->opsets) {
      origin.opsets[domain] = std::max(origin.opsets[domain], opset);
    }
    origin.metadata.insert(graph->origin->metadata.begin(), graph->origin->metadata.end());
    origin.encoded.insert(graph->origin->encoded.begin(), graph->origin->encoded.end());
  }
  check_carried(first_step, origin);
  check_carried(with_past, origin);
  return origin;
}

void renumber(Block& block, const Values& ids) {
  const auto translate = [&](Values& values) {
    for (ValueId& value : values) value = value == ValueId::kNone ? value : ids[index_of(value)];
  };
  translate(block.inputs);
  translate(block.outputs);
  for (Node& node : block.nodes) {
    translate(node.inputs);
    translate(node.outputs);
    for (Block& inner : node.blocks) renumber(inner, ids);
  }
}

// For the first step Optimum makes up caches whose heads share the model's width equally. Flan-T5's do not.
std::vector<Port> with_open_head_size(std::vector<Port> inputs) {
  const auto states = std::ranges::find(inputs, "encoder_hidden_states", &Port::name);
  if (states == inputs.end() || !states->type.shape || states->type.rank() != 3) return inputs;
  const std::optional<int64_t> width = states->type.dim(2).value();
  for (Port& port : inputs) {
    std::optional<Shape>& shape = port.type.shape;
    if (!width || !port.name.starts_with(kPastPrefix) || !shape || shape->size() != 4) continue;
    const std::optional<int64_t> together = ((*shape)[1] * (*shape)[3]).value();
    if (together && together != width) shape->back() = Dim::symbol("head_size");
  }
  return inputs;
}

/// Moves the nodes as they are, with the types that hold in their own branch.
class Merger {
 public:
  Merger(const Graph& first_step, const Graph& with_past) {
    const Signature first = signature_of(first_step);
    const Signature later = signature_of(with_past);
    const std::vector<Port> inputs = with_open_head_size(merged_inputs(first, later));
    outputs_ = merged_outputs(first, later);
    merged_.dim_limits = first.dim_limits;
    merged_.dim_limits.insert(later.dim_limits.begin(), later.dim_limits.end());
    if (first_step.origin || with_past.origin) {
      Origin origin = merged_origin(first_step, with_past);
      declare(inputs, origin.input_shapes);
      declare(outputs_, origin.output_shapes);
      merged_.origin = std::make_shared<const Origin>(std::move(origin));
    }
    for (const Port& input : inputs) merged_.body.inputs.push_back(add({input.name, held(input), {}, input.range}));
  }

  Graph merge(Graph first_step, Graph with_past) {
    Node choice{
        .definition = find_operator("If"), .op = "If", .scope = "merged", .inputs = {merged_.body.inputs.back()}};
    Block otherwise = branch("else_branch", std::move(first_step));
    choice.blocks.push_back(branch("then_branch", std::move(with_past)));
    choice.blocks.push_back(std::move(otherwise));
    for (const Port& output : outputs_) {
      choice.outputs.push_back(add({output.name, held(output)}));
      merged_.output_names.push_back(output.name);
    }
    merged_.body.outputs = choice.outputs;
    merged_.body.nodes.push_back(std::move(choice));
    remove_dead_code(merged_);
    return std::move(merged_);
  }

 private:
  static void declare(const std::vector<Port>& ports, std::map<std::string, Shape>& shapes) {
    for (const Port& port : ports) {
      if (port.type.shape) shapes[port.name] = *port.type.shape;
    }
  }

  // Nothing may be proved from the names in a file.
  TensorType held(const Port& port) const {
    TensorType type{port.type.dtype, port.type.shape, std::nullopt, port.type.encoded};
    for (size_t axis = 0; type.shape && axis < type.shape->size(); ++axis) {
      Dim& size = (*type.shape)[axis];
      if (!size.known() || (merged_.origin && !size.value())) size = Dim::fresh();
    }
    return type;
  }

  ValueId add(Value value) {
    merged_.values.push_back(std::move(value));
    return static_cast<ValueId>(merged_.values.size() - 1);
  }

  ValueId add_once(const Value& weight) {
    const auto [place, added] = weights_.try_emplace(weight.constant.get());
    if (added) place->second = add(weight);
    return place->second;
  }

  ValueId input_like(const Value& own) {
    const ValueId input =
        *std::ranges::find(merged_.body.inputs, own.name, [&](ValueId each) { return merged_[each].name; });
    if (own.preset) merged_.values[index_of(input)].preset = own.preset;
    return input;
  }

  ValueId dummy(const Port& output) {
    Extents shape;
    for (const Dim& size : output.type.dims()) shape.push_back(shape.rank() == 0 ? 0 : size.value().value_or(1));
    const Tensor empty = Tensor::allocate(output.type.dtype, shape);
    return add({"", type_of(empty), Constant::of(empty)});
  }

  Block branch(std::string name, Graph graph) {
    Values ids(graph.values.size(), ValueId::kNone);
    for (const ValueId input : graph.body.inputs) ids[index_of(input)] = input_like(graph[input]);
    for (size_t index = 0; index < ids.size(); ++index) {
      const Value& value = graph.values[index];
      if (ids[index] == ValueId::kNone) ids[index] = value.constant ? add_once(value) : add(value);
    }
    renumber(graph.body, ids);
    Block block{.name = std::move(name), .nodes = std::move(graph.body.nodes)};
    for (const Port& output : outputs_) {
      const size_t position = std::ranges::find(graph.output_names, output.name) - graph.output_names.begin();
      block.outputs.push_back(position < graph.output_names.size() ? graph.body.outputs[position] : dummy(output));
    }
    return block;
  }

  Graph merged_;
  std::vector<Port> outputs_;
  std::unordered_map<const Constant*, ValueId> weights_;
};

}  // namespace

Graph merge_decoders(Graph first_step, Graph with_past) {
  Merger merger(first_step, with_past);
  share_equal_weights(std::array{&first_step, &with_past});
  return merger.merge(std::move(first_step), std::move(with_past));
}

}  // namespace burnish
