#include "formats/onnx/graph_reader.h"

#include <algorithm>

#include "base/error.h"
#include "formats/onnx/attribute_reader.h"
#include "formats/onnx/carried.h"
#include "formats/onnx/fields.h"
#include "formats/onnx/forms.h"
#include "formats/onnx/node_reader.h"
#include "formats/onnx/standard.h"
#include "formats/onnx/wire.h"

namespace burnish::onnx {
namespace {

/// A short file could otherwise ask for any amount of memory, by functions that each call the next twice.
constexpr int64_t kMaxInlinedNodes = 1'000'000;
/// A node with long names or attributes counts once more for each so many bytes.
constexpr size_t kBytesPerNode = 1024;

bool holds(const AttributeProto& attribute, int field) {
  return attribute.type == attribute_field::type_stored_in(field);
}

std::string encode_ports(const GraphProto& graph) {
  Message ports;
  for (const auto& input : graph.inputs) ports.string(graph_field::kInput, input.type);
  for (const auto& output : graph.outputs) ports.string(graph_field::kOutput, output.type);
  return ports.bytes();
}

bool declares_vector(const ValueInfoProto& port) { return parse_shape(port.type).value_or(Shape{}).size() == 1; }

}  // namespace

struct GraphReader::Call {
  const Call* caller;
  const FunctionProto& function;
  /// Goes before the names inside.
  std::string prefix;
  std::vector<Argument> arguments;
};

ValueId GraphReader::Scope::value_of(std::string_view name) const {
  if (name.empty()) return ValueId::kNone;
  for (const Scope* scope = this; scope != nullptr; scope = scope->outer) {
    if (const auto found = scope->values.find(name); found != scope->values.end()) return found->second;
  }
  fail("nothing defines '{}'", name);
}

std::string_view GraphReader::Scope::type_of(std::string_view name) const {
  const auto found = types.find(name);
  return found == types.end() ? "" : found->second;
}

std::string GraphReader::Scope::full_name(std::string_view name) const {
  if (call == nullptr || name.empty()) return std::string(name);
  return text("{}/{}", call->prefix, name);
}

ConstantPtr GraphReader::read_initializer(const GraphProto::Initializer& initializer) {
  if (!initializer.sparse) return tensors_.dense(initializer.bytes);
  origin_.encoded.try_emplace(std::string(carried::kSparseInitializers));
  return tensors_.sparse(initializer.bytes);
}

Values GraphReader::read_body(const GraphProto& graph, Scope& scope) {
  if (++depth_ > kMaxNesting) fail("its subgraphs and functions are nested more than {} deep", kMaxNesting);
  for (const auto* list : {&graph.outputs, &graph.value_info}) {
    for (const ValueInfoProto& info : *list) {
      if (!info.type.empty()) scope.types.try_emplace(info.name, info.type);
    }
  }
  for (const auto& initializer : graph.initializers) {
    if (scope.values.contains(initializer.name)) continue;
    scope.values[initializer.name] = builder_.constant(read_initializer(initializer), std::string(initializer.name));
  }
  for (const NodeProto& node : graph.nodes) read_node(node, scope);
  Values outputs;
  for (const ValueInfoProto& output : graph.outputs) outputs.push_back(scope.value_of(output.name));
  --depth_;
  return outputs;
}

void GraphReader::read_node(const NodeProto& proto, Scope& scope) {
  if (scope.call != nullptr) count_inlined(proto, scope);
  const auto function = model_.functions.find({proto.domain, proto.op, proto.overload});
  const Values outputs =
      function != model_.functions.end() ? inline_call(proto, function->second, scope) : add_node(proto, scope);
  for (size_t position = 0; position < std::min(outputs.size(), proto.outputs.size()); ++position) {
    const std::string_view name = proto.outputs[position];
    if (name.empty()) continue;
    scope.values[name] = outputs[position];
    const auto alias = scope.aliases.find(name);
    builder_.suggest_name(outputs[position], alias != scope.aliases.end() ? alias->second : scope.full_name(name));
  }
}

Values GraphReader::inline_call(const NodeProto& proto, const FunctionProto& function, const Scope& scope) {
  const GraphProto& body = function.body;
  for (const Call* open = scope.call; open != nullptr; open = open->caller) {
    if (&open->function == &function) fail("the function '{}' calls itself, directly or through others", body.name);
  }
  if (proto.inputs.size() > body.inputs.size() || proto.outputs.size() > body.outputs.size()) {
    fail("{} has more inputs or outputs than its function", proto);
  }
  Call call{scope.call, function, scope.full_name(proto.name.empty() ? proto.op : proto.name),
            arguments_of(proto, scope)};
  Scope inner{.call = &call};
  // After the call's own, which are therefore found first.
  for (const AttributeProto& preset : function.defaults) call.arguments.push_back({preset.name, &preset, &inner});
  for (size_t position = 0; position < body.inputs.size(); ++position) {
    inner.values[body.inputs[position].name] =
        scope.value_of(position < proto.inputs.size() ? proto.inputs[position] : "");
  }
  for (size_t position = 0; position < proto.outputs.size(); ++position) {
    const std::string_view name = proto.outputs[position];
    const auto alias = scope.aliases.find(name);
    inner.aliases[body.outputs[position].name] = alias != scope.aliases.end() ? alias->second : scope.full_name(name);
    if (!scope.type_of(name).empty()) inner.types[body.outputs[position].name] = scope.type_of(name);
  }
  return read_body(body, inner);
}

Values GraphReader::add_node(const NodeProto& proto, const Scope& scope) {
  const int64_t version = opset_of(proto, scope);
  const bool standard = proto.domain.empty();
  const bool understood = proto.overload.empty() && (standard ? version <= kNewestOpset : version == 1);
  const std::vector<Argument> arguments = arguments_of(proto, scope);
  if (understood && standard && proto.op == "Constant" && arguments.size() == 1 && proto.outputs.size() == 1) {
    const ConstantPtr constant = read_constant(arguments[0].name, *arguments[0].attribute, tensors_);
    if (constant) return {builder_.constant(constant)};
  }
  Node node{.domain = std::string(proto.domain), .op = std::string(proto.op), .scope = scope.full_name(proto.name)};
  for (const std::string_view input : proto.inputs) node.inputs.push_back(scope.value_of(input));
  for (const auto& [name, attribute, written_in] : arguments) {
    if (attribute->graphs.empty()) node.attributes.set(name, read_attribute(*attribute, tensors_));
  }
  read_blocks(node, arguments, understood && standard);
  size_t listed = proto.outputs.size();
  while (listed > 0 && proto.outputs[listed - 1].empty()) --listed;
  // Old files list a mask that nothing reads, and whose meaning has changed since.
  if (proto.op == "Dropout" && proto.outputs_read == 1) listed = 1;
  // The parts of a Split count even where they are omitted.
  node.outputs.assign(proto.op == "Split" ? proto.outputs.size() : listed, ValueId::kNone);

  const bool early = standard && first_opset_with(proto.op) > version;
  if (early) origin_.encoded.try_emplace(carried::early_operator(proto.op));
  builder_.set_scope(node.scope);
  if (understood && (!early || proto.op == "LayerNormalization")) {
    if (auto outputs = add_known_node(builder_, node, version)) return *std::move(outputs);
  }
  const int64_t written = origin_.opsets[node.domain];
  if (standard && !keeps_its_form(proto.op, std::min(version, written), std::max(version, written))) {
    fail("{} is in a function of opset {}, and means something else in the model's opset {}", proto, version, written);
  }
  return add_foreign(std::move(node), proto, scope);
}

Values GraphReader::add_foreign(Node node, const NodeProto& proto, const Scope& scope) {
  Types outputs;
  for (const std::string_view name : proto.outputs) {
    outputs.push_back(name.empty() ? TensorType{} : parse_type(scope.type_of(name)));
  }
  if (!proto.others.empty()) node.attributes.set(carried::kNodeFields, Encoded{proto.others});
  return builder_.foreign(std::move(node.domain), std::move(node.op), std::move(node.inputs),
                          std::move(node.attributes), outputs, std::move(node.blocks));
}

void GraphReader::read_blocks(Node& node, std::span<const Argument> arguments, bool understood) {
  std::vector<std::pair<Argument, const GraphProto*>> graphs;
  for (const Argument& argument : arguments) {
    for (const GraphProto& graph : argument.attribute->graphs) graphs.emplace_back(argument, &graph);
  }
  if (graphs.empty()) return;
  if (graphs.size() == 2 && graphs[1].first.name == "then_branch") std::swap(graphs[0], graphs[1]);
  // What its subgraphs declare is kept under the node's name, which must therefore be its alone.
  const std::string stem = node.scope.empty() ? node.op : node.scope;
  while (node.scope.empty() || !names_with_blocks_.insert(node.scope).second) {
    node.scope = text("{}_{}", stem, nodes_with_blocks_++);
  }
  for (const auto& [argument, graph] : graphs) {
    const bool listed = holds(*argument.attribute, attribute_field::kGraphs);
    origin_.encoded[carried::subgraph_ports(node.scope, node.blocks.size())] = encode_ports(*graph);
    const std::string name = text("{}{}", argument.name, listed ? carried::kListSuffix : "");
    node.blocks.push_back(read_block(node, name, *graph, *argument.scope, understood));
  }
}

Block GraphReader::read_block(Node& node, std::string name, const GraphProto& graph, const Scope& outer,
                              bool understood) {
  // Before IR version 4, every initializer is listed as an input.
  std::unordered_set<std::string_view> initialized;
  for (const auto& initializer : graph.initializers) initialized.insert(initializer.name);
  std::vector<const ValueInfoProto*> ports;
  Types types;
  for (const ValueInfoProto& input : graph.inputs) {
    if (model_.ir_version < kIrVersionOfPresets && initialized.contains(input.name)) continue;
    ports.push_back(&input);
    types.push_back(parse_type(input.type));
  }
  const bool loop = understood && node.op == "Loop" && ports.size() >= 2;
  if (loop && node.inputs.size() < 2) node.inputs.resize(2, ValueId::kNone);
  if (understood && (node.op != "Scan" || origin_.opsets[""] >= kOpsetOfPlainScan)) {
    types = types_of_block_inputs(builder_.graph(), node, std::move(types));
  }
  // A body's turn and condition are scalars here. ONNX Runtime makes each a vector where the body declares one.
  const auto reshaped = [&](ValueId value, const Integers& shape) {
    builder_.set_scope("");
    const Node reshape{.op = "Reshape", .inputs = {value, builder_.integers(shape)}, .outputs = {ValueId::kNone}};
    const auto known = add_known_node(builder_, reshape, kNewestOpset);
    return (known ? *known : builder_.foreign("", reshape.op, reshape.inputs, {}, {{builder_.type(value).dtype}}))[0];
  };
  if (loop && node.inputs[1] != ValueId::kNone) {
    const auto shape = builder_.type(node.inputs[1]).shape;
    if (shape ? !shape->empty() : declares_vector(*ports[1])) node.inputs[1] = reshaped(node.inputs[1], {});
  }
  return builder_.block(std::move(name), types, [&](const Values& inputs) {
    Scope scope{.outer = &outer, .call = outer.call};
    for (size_t position = 0; position < inputs.size(); ++position) {
      const bool vector = loop && position < 2 && declares_vector(*ports[position]);
      builder_.suggest_name(inputs[position], scope.full_name(ports[position]->name));
      scope.values[ports[position]->name] = vector ? reshaped(inputs[position], {1}) : inputs[position];
    }
    Values outputs = read_body(graph, scope);
    if (std::ranges::count(outputs, ValueId::kNone) > 0) fail("the subgraph '{}' returns an omitted input", graph.name);
    return outputs;
  });
}

std::vector<GraphReader::Argument> GraphReader::arguments_of(const NodeProto& proto, const Scope& scope) {
  std::vector<Argument> arguments;
  for (const AttributeProto& attribute : proto.attributes) {
    if (attribute.reference.empty()) {
      arguments.push_back({attribute.name, &attribute, &scope});
      continue;
    }
    if (scope.call == nullptr) fail("{} refers to the attribute '{}' outside a function", proto, attribute.reference);
    const auto given = std::ranges::find(scope.call->arguments, attribute.reference, &Argument::name);
    if (given != scope.call->arguments.end()) arguments.push_back({attribute.name, given->attribute, given->scope});
  }
  return arguments;
}

int64_t GraphReader::opset_of(const NodeProto& proto, const Scope& scope) {
  const std::string domain(proto.domain);
  const Opsets* opsets = scope.call != nullptr ? &scope.call->function.opsets : &origin_.opsets;
  if (!opsets->contains(domain)) opsets = &origin_.opsets;
  const auto found = opsets->find(domain);
  if (found == opsets->end() && domain.empty()) fail("{} is standard, but the model imports no standard opset", proto);
  // ONNX Runtime supplies its own domains to a file that does not import them.
  const int64_t version = found == opsets->end() ? 1 : found->second;
  if (domain.empty() && version < kOldestOpset) {
    fail("{} is of opset {}, and Burnish reads opset {} and later", proto, version, kOldestOpset);
  }
  origin_.opsets.try_emplace(domain, version);
  return version;
}

void GraphReader::count_inlined(const NodeProto& proto, const Scope& scope) {
  size_t bytes = (scope.call->prefix.size() + sizeof(Value)) * proto.outputs.size() + proto.name.size() +
                 proto.op.size() + proto.others.size() + sizeof(ValueId) * proto.inputs.size();
  for (const auto& [name, attribute, written_in] : arguments_of(proto, scope)) {
    if (attribute->graphs.empty() && !holds(*attribute, attribute_field::kTensor)) bytes += attribute->bytes.size();
  }
  inlined_ += 1 + static_cast<int64_t>(bytes / kBytesPerNode);
  if (inlined_ > kMaxInlinedNodes) fail("its functions expand to more than {} nodes", kMaxInlinedNodes);
}

}  // namespace burnish::onnx
