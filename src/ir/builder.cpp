#include "ir/builder.h"

#include <algorithm>

#include "base/error.h"
#include "base/hash.h"
#include "ir/dead_code.h"

namespace burnish {
namespace {

constexpr int64_t kSmallConstantBytes = kMaxContents * sizeof(int64_t);

std::string contents_key(const TensorView& tensor) {
  return text("{}{}", tensor.dtype, tensor.shape).append(static_cast<const char*>(tensor.data), tensor.size_bytes());
}

Attributes with_defaults(const Operator& definition, const Attributes& given) {
  Attributes all = definition.attributes;
  for (const auto& [name, value] : given) {
    const Attribute::Value* preset = all.find(name);
    if (preset == nullptr) fail("{} has no attribute '{}'", definition.name, name);
    if (preset->index() != value.index()) fail("{}: the attribute '{}' has the wrong type", definition.name, name);
    all.set(name, value);
  }
  return all;
}

// Attributes count, or thousands of nodes that differ only in them would each be compared with all the others.
uint64_t key_of(const Node& node) {
  uint64_t key = hash_bytes(std::as_bytes(std::span(node.inputs)), hash_text(node.op));
  for (const Attribute& attribute : node.attributes) {
    const Attribute::Value& value = attribute.value;
    if (const auto* one = std::get_if<int64_t>(&value)) key = hash_bytes(std::as_bytes(std::span(one, 1)), key);
    if (const auto* one = std::get_if<float>(&value)) key = hash_bytes(std::as_bytes(std::span(one, 1)), key);
    if (const auto* many = std::get_if<Integers>(&value)) key = hash_bytes(std::as_bytes(std::span(*many)), key);
  }
  return key;
}

void expect_taken(const Operator& definition, std::span<const TensorType> operands) {
  for (const TensorType& type : operands) {
    if (type.present() && !definition.takes(type.dtype)) fail("{} operands are not supported", type.dtype);
  }
}

// A rule need not check that what it has worked out can be a tensor.
void check_outputs(Types& outputs) {
  for (TensorType& type : outputs) {
    if (type.shape && type.rank() > kMaxRank) fail("a tensor has at most {} dimensions, not {}", kMaxRank, type.rank());
    const auto extents = type.shape ? extents_of(*type.shape) : std::nullopt;
    if (extents) byte_size(type.dtype, extents->count());
    const bool followed = extents && has_followed_contents(type.dtype, *extents);
    if (type.contents && (!followed || std::ssize(*type.contents) != extents->count())) type.contents.reset();
  }
}

Types element_types_only(const Operator& definition, const TypeQuery& query) {
  Types outputs(std::max<size_t>(query.output_count, 1));
  if (definition.element_type == nullptr && query.inputs.empty()) fail("its element type is not known");
  for (size_t output = 0; output < outputs.size(); ++output) {
    outputs[output].dtype =
        definition.element_type != nullptr ? definition.element_type(query, output) : query.inputs[0].dtype;
  }
  return outputs;
}

}  // namespace

Builder::Builder() : open_(1) {}

ValueId Builder::input(std::string name, TensorType type, std::optional<IntegerRange> range, ConstantPtr preset) {
  const ValueId value = add_value({std::move(name), std::move(type), nullptr, std::move(range), std::move(preset)});
  open_.front().block.inputs.push_back(value);
  return value;
}

void Builder::suggest_name(ValueId value, const std::string& name) {
  if (value != ValueId::kNone && graph_[value].name.empty()) graph_.values[index_of(value)].name = name;
}

void Builder::output(std::string name, ValueId value) {
  if (value == ValueId::kNone) fail("the output '{}' has no value", name);
  if (std::ranges::count(graph_.output_names, name) > 0) fail("two outputs are named '{}'", name);
  graph_.output_names.push_back(std::move(name));
  open_.front().block.outputs.push_back(value);
}

ValueId Builder::constant(ConstantPtr constant, std::string name) {
  if (constant->size_bytes() > kSmallConstantBytes || !is_real(constant->dtype())) {
    const auto [place, added] = constants_.try_emplace(constant.get());
    TensorType type{constant->dtype(), shape_of(constant->shape())};
    if (added) place->second = add_value({std::move(name), std::move(type), std::move(constant)});
    return place->second;
  }
  const Tensor tensor = constant->materialize();
  const auto [place, added] = small_constants_.try_emplace(contents_key(tensor));
  if (added) {
    // Held as computed, so that no later rewrite computes it again.
    place->second = add_value({std::move(name), type_of(tensor), constant->ready() ? constant : Constant::of(tensor)});
    small_tensors_.emplace(place->second, tensor);
  }
  return place->second;
}

ValueId Builder::scalar(double value, DType dtype) {
  return constant(Constant::of(Tensor::cast_of({DType::kFloat64, {}, &value}, dtype)));
}

ValueId Builder::integers(const Integers& values) {
  return constant(Constant::of(Tensor::of<int64_t>({std::ssize(values)}, values)));
}

ValueId Builder::op(std::string_view name, Values inputs, const Attributes& attributes) {
  const Operator* definition = find_operator(name);
  if (definition == nullptr) fail("there is no operator '{}'", name);
  return node(*definition, std::move(inputs), attributes).front();
}

Values Builder::node(const Operator& definition, Values inputs, const Attributes& attributes, std::vector<Block> blocks,
                     size_t output_count) {
  while (!inputs.empty() && inputs.back() == ValueId::kNone) inputs.pop_back();
  Node node{.definition = &definition,
            .op = std::string(definition.name),
            .scope = scope_,
            .inputs = std::move(inputs),
            .attributes = with_defaults(definition, attributes),
            .blocks = std::move(blocks)};
  const uint64_t key = key_of(node);
  if (const Node* equal = find_equal(node, output_count, key)) return equal->outputs;
  Types outputs;
  try {
    outputs = infer(node, output_count);
  } catch (const Error& error) {
    fail("{}: {}", node, error.what());
  }
  if (node.blocks.empty() && definition.kind != Operator::Kind::kRandom) {
    open_.back().nodes_by_key.emplace(key, open_.back().block.nodes.size());
  }
  return append(std::move(node), std::move(outputs));
}

Values Builder::foreign(std::string domain, std::string op, Values inputs, Attributes attributes, const Types& outputs,
                        std::vector<Block> blocks) {
  return append({.domain = std::move(domain),
                 .op = std::move(op),
                 .scope = scope_,
                 .inputs = std::move(inputs),
                 .attributes = std::move(attributes),
                 .blocks = std::move(blocks)},
                outputs);
}

Block Builder::block(std::string name, const Types& inputs, FunctionRef<Values(const Values&)> body) {
  Values arguments;
  for (const TensorType& type : inputs) arguments.push_back(add_value({"", type}));
  open_.emplace_back();
  Values outputs = body(arguments);
  Block result{std::move(name), std::move(arguments), std::move(open_.back().block.nodes), std::move(outputs)};
  open_.pop_back();
  return result;
}

ValueId Builder::cast(ValueId value, DType dtype) {
  return graph_.type(value).dtype == dtype ? value : op("Cast", {value}, {{"to", static_cast<int64_t>(dtype)}});
}

ValueId Builder::select(ValueId value, int64_t axis, int64_t index) {
  return op("Gather", {value, scalar(static_cast<double>(index), DType::kInt64)}, {{"axis", axis}});
}

ValueId Builder::positions(ValueId value, int64_t axis) {
  return op("Range", {scalar(0, DType::kInt64), select(op("Shape", {value}), 0, axis), scalar(1, DType::kInt64)});
}

Graph Builder::finish() {
  graph_.body = std::move(open_.front().block);
  remove_dead_code(graph_);
  return std::move(graph_);
}

ValueId Builder::add_value(Value value) {
  for (size_t axis = 0; value.type.shape && axis < value.type.shape->size(); ++axis) {
    if (Dim& size = (*value.type.shape)[axis]; !size.known()) size = Dim::fresh();
  }
  graph_.values.push_back(std::move(value));
  return static_cast<ValueId>(graph_.values.size() - 1);
}

Values Builder::append(Node node, Types outputs) {
  for (TensorType& type : outputs) {
    node.outputs.push_back(type.present() ? add_value({"", std::move(type)}) : ValueId::kNone);
  }
  return open_.back().block.nodes.emplace_back(std::move(node)).outputs;
}

Types Builder::infer(const Node& node, size_t output_count) const {
  const Operator& definition = *node.definition;
  if (std::ssize(node.inputs) > definition.max_inputs) {
    fail("expected at most {} inputs, got {}", definition.max_inputs, node.inputs.size());
  }
  for (int position = 0; position < definition.min_inputs; ++position) {
    if (node.input(position) == ValueId::kNone) fail("input {} is missing", position);
  }
  Types inputs(definition.padded_input_count(node.inputs.size()));
  std::vector<TensorView> tensors(inputs.size());
  for (size_t position = 0; position < node.inputs.size(); ++position) {
    inputs[position] = graph_.type(node.inputs[position]);
    const auto small = small_tensors_.find(node.inputs[position]);
    if (small != small_tensors_.end()) tensors[position] = small->second;
  }
  std::vector<Types> block_outputs;
  for (const Block& block : node.blocks) {
    Types& types = block_outputs.emplace_back();
    for (const ValueId output : block.outputs) types.push_back(graph_.type(output));
  }
  expect_taken(definition, inputs);
  const TypeQuery query{node.attributes, inputs, block_outputs, tensors, output_count};
  Types outputs;
  try {
    outputs = definition.infer(query);
    check_outputs(outputs);
  } catch (const Error&) {
    // Too little may be known, or the node may be in a branch that never runs. If it is wrong, running it says so.
    if (!graph_.origin) throw;
    outputs = element_types_only(definition, query);
  }
  if (outputs.size() < output_count) fail("expected at most {} outputs, got {}", outputs.size(), output_count);
  if (output_count > 0) outputs.resize(output_count);
  expect_taken(definition, outputs);
  return outputs;
}

const Node* Builder::find_equal(const Node& node, size_t output_count, uint64_t key) const {
  if (!node.blocks.empty()) return nullptr;
  for (const OpenBlock& open : open_) {
    for (auto [entry, end] = open.nodes_by_key.equal_range(key); entry != end; ++entry) {
      const Node& other = open.block.nodes[entry->second];
      if (output_count > 0 && other.outputs.size() != output_count) continue;
      if (other.definition == node.definition && other.inputs == node.inputs && other.attributes == node.attributes) {
        return &other;
      }
    }
  }
  return nullptr;
}

}  // namespace burnish
