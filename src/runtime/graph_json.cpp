#include "runtime/graph_json.h"

#include <charconv>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "ir/builder.h"

namespace burnish {
namespace {

constexpr int kMaxNesting = 64;

Json dim_to_json(const Dim& dim) {
  if (!dim.known() || dim.anonymous()) return nullptr;
  if (dim.value()) return *dim.value();
  if (dim.name() != nullptr) return *dim.name();
  Json terms = Json::array({Json{{"factor", dim.offset()}, {"symbols", Json::array()}}});
  for (const Dim::Term& term : dim.terms()) terms.push_back({{"factor", term.factor}, {"symbols", term.symbols}});
  return terms;
}

Dim dim_from_json(const Json& document) {
  if (document.is_null()) return Dim::unknown();
  if (document.is_string()) return Dim::symbol(document.get<std::string>());
  if (!document.is_array()) return document.get<int64_t>();
  Dim sum;
  for (const Json& term : document) {
    Dim product = term.at("factor").get<int64_t>();
    for (const Json& symbol : term.at("symbols")) product = product * Dim::symbol(symbol.get<std::string>());
    sum = sum + product;
  }
  return sum;
}

Json type_to_json(const TensorType& type) {
  if (!type.present()) return nullptr;
  Json document = {{"dtype", to_string(type.dtype)}};
  if (!type.shape) return document;
  Json& shape = document["shape"] = Json::array();
  for (const Dim& dim : *type.shape) shape.push_back(dim_to_json(dim));
  return document;
}

TensorType type_from_json(const Json& document) {
  if (document.is_null()) return {};
  TensorType type{stored_dtype(document)};
  if (!document.contains("shape")) return type;
  type.shape.emplace();
  for (const Json& dim : document.at("shape")) type.shape->push_back(dim_from_json(dim));
  return type;
}

Json origin_to_json(const Origin& origin) {
  const auto shapes_to_json = [](const std::map<std::string, Shape>& shapes) {
    Json document = Json::object();
    for (const auto& [name, shape] : shapes) document[name] = type_to_json({DType::kOpaque, shape}).at("shape");
    return document;
  };
  return {{"ir_version", origin.ir_version},
          {"opsets", origin.opsets},
          {"metadata", origin.metadata},
          {"input_shapes", shapes_to_json(origin.input_shapes)},
          {"output_shapes", shapes_to_json(origin.output_shapes)}};
}

std::shared_ptr<const Origin> origin_from_json(const Json& document) {
  Origin origin{document.at("ir_version"), document.at("opsets"), document.at("metadata")};
  const auto read_shapes = [&](const char* key, std::map<std::string, Shape>& shapes) {
    for (const auto& [name, sizes] : document.at(key).items()) {
      Shape& shape = shapes[name];
      for (const Json& size : sizes) shape.push_back(dim_from_json(size));
    }
  };
  read_shapes("input_shapes", origin.input_shapes);
  read_shapes("output_shapes", origin.output_shapes);
  return std::make_shared<const Origin>(std::move(origin));
}

// Floats are text, as JSON's numbers have no infinity.
float float_from_json(const Json& document) {
  const auto& digits = document.get_ref<const std::string&>();
  float value = 0;
  if (std::from_chars(digits.data(), digits.data() + digits.size(), value).ec != std::errc()) {
    fail("'{}' is not a float", digits);
  }
  return value;
}

/// Values are numbered in the order that they are defined. An operand is such a number, {"weight": n}, or null.
class GraphWriter {
 public:
  GraphWriter(const Graph& graph, FunctionRef<int64_t(const ConstantPtr&, const std::string&)> number_weight)
      : graph_(graph), number_weight_(number_weight), numbers_(graph.values.size()) {}

  Json block(const Block& block) {
    Json document = {{"name", block.name}, {"inputs", Json::array()}, {"nodes", Json::array()}};
    for (const ValueId id : block.inputs) {
      const Value& value = graph_[id];
      Json input = {{"name", value.name}, {"type", type_to_json(value.type)}};
      if (value.range) {
        input["range"] = {{"min", value.range->min}, {"max", value.range->max}, {"meaning", value.range->meaning}};
      }
      if (value.preset) input["preset"] = number_weight_(value.preset, value.name);
      document["inputs"].push_back(std::move(input));
      define(id);
    }
    for (const Node& each : block.nodes) document["nodes"].push_back(node(each));
    document["outputs"] = operands(block.outputs);
    return document;
  }

 private:
  Json node(const Node& node) {
    Json document = {
        {"op", node.op}, {"scope", node.scope}, {"inputs", operands(node.inputs)}, {"outputs", node.outputs.size()}};
    for (const auto& [name, value] : node.attributes) {
      if (value != Attribute::Value(ConstantPtr())) document["attributes"][name] = attribute(value);
    }
    for (const Block& inner : node.blocks) document["blocks"].push_back(block(inner));
    if (node.definition == nullptr) {
      document["domain"] = node.domain;
      Json& types = document["output_types"] = Json::array();
      for (const ValueId output : node.outputs) types.push_back(type_to_json(graph_.type(output)));
    }
    for (const ValueId output : node.outputs) define(output);
    return document;
  }

  Json attribute(const Attribute::Value& value) {
    if (const auto* one = std::get_if<int64_t>(&value)) return {{"int", *one}};
    if (const auto* one = std::get_if<float>(&value)) return {{"float", text("{}", *one)}};
    if (const auto* one = std::get_if<std::string>(&value)) return {{"string", *one}};
    if (const auto* one = std::get_if<ConstantPtr>(&value)) return {{"weight", number_weight_(*one, "")}};
    if (std::holds_alternative<Encoded>(value))
      fail("an engine file cannot hold an attribute that Burnish cannot read");
    if (const auto* many = std::get_if<Integers>(&value)) return Json::object({{"ints", *many}});
    if (const auto* many = std::get_if<std::vector<std::string>>(&value)) return Json::object({{"strings", *many}});
    Json floats = Json::array();
    for (const float one : std::get<std::vector<float>>(value)) floats.push_back(text("{}", one));
    return Json::object({{"floats", floats}});
  }

  Json operands(const Values& values) {
    Json list = Json::array();
    for (const ValueId value : values) {
      if (const ConstantPtr constant = graph_.constant(value)) {
        list.push_back({{"weight", number_weight_(constant, graph_[value].name)}});
      } else {
        list.push_back(value == ValueId::kNone ? Json() : Json(numbers_[index_of(value)]));
      }
    }
    return list;
  }

  void define(ValueId value) {
    if (value != ValueId::kNone) numbers_[index_of(value)] = defined_;
    ++defined_;
  }

  const Graph& graph_;
  FunctionRef<int64_t(const ConstantPtr&, const std::string&)> number_weight_;
  std::vector<int64_t> numbers_;
  int64_t defined_ = 0;
};

class GraphReader {
 public:
  explicit GraphReader(FunctionRef<Value(int64_t)> weight) : weight_(weight) {}

  Graph read(const Json& document) {
    if (document.contains("origin")) builder_.set_origin(origin_from_json(document.at("origin")));
    for (const Json& input : document.at("inputs")) {
      std::optional<IntegerRange> range;
      if (const auto found = input.find("range"); found != input.end()) {
        range = IntegerRange{found->at("min"), found->at("max"), found->at("meaning")};
      }
      const ConstantPtr preset = input.contains("preset") ? weight_(input.at("preset")).constant : nullptr;
      values_.push_back(builder_.input(input.at("name"), type_from_json(input.at("type")), range, preset));
    }
    const Values outputs = body(document, 0);
    for (size_t i = 0; i < outputs.size(); ++i) builder_.output(document.at("output_names").at(i), outputs[i]);
    for (const auto& [name, limit] : document.at("dim_limits").items()) {
      builder_.limit_dim(name, {limit.at("max"), limit.at("meaning")});
    }
    return builder_.finish();
  }

 private:
  Values body(const Json& document, int depth) {
    if (depth > kMaxNesting) fail("subgraphs nest more than {} deep", kMaxNesting);
    for (const Json& each : document.at("nodes")) {
      const Values outputs = node(each, depth);
      values_.insert(values_.end(), outputs.begin(), outputs.end());
    }
    Values outputs = operands(document.at("outputs"));
    if (std::ranges::count(outputs, ValueId::kNone) > 0) fail("an output has no value");
    return outputs;
  }

  Values node(const Json& document, int depth) {
    Attributes attributes;
    if (const auto found = document.find("attributes"); found != document.end()) {
      for (const auto& [name, value] : found->items()) attributes.set(name, attribute(value));
    }
    std::vector<Block> blocks;
    if (const auto found = document.find("blocks"); found != document.end()) {
      for (const Json& inner : *found) blocks.push_back(block(inner, depth + 1));
    }
    const std::string op = document.at("op");
    Values inputs = operands(document.at("inputs"));
    builder_.set_scope(document.at("scope"));
    if (document.contains("domain")) {
      Types types;
      for (const Json& type : document.at("output_types")) types.push_back(type_from_json(type));
      return builder_.foreign(document.at("domain"), op, std::move(inputs), attributes, types, std::move(blocks));
    }
    const Operator* definition = find_operator(op);
    if (definition == nullptr) fail("this release of Burnish does not know the operator '{}'", op);
    const size_t output_count = document.at("outputs");
    if (output_count == 0 || output_count > Operator::kVariadic) fail("a node has {} outputs", output_count);
    return builder_.node(*definition, std::move(inputs), attributes, std::move(blocks), output_count);
  }

  Block block(const Json& document, int depth) {
    Types types;
    for (const Json& input : document.at("inputs")) types.push_back(type_from_json(input.at("type")));
    const size_t outer_count = values_.size();
    Block result = builder_.block(document.at("name"), types, [&](const Values& arguments) {
      values_.insert(values_.end(), arguments.begin(), arguments.end());
      return body(document, depth);
    });
    std::fill(values_.begin() + static_cast<int64_t>(outer_count), values_.end(), ValueId::kNone);  // Out of scope.
    return result;
  }

  Attribute::Value attribute(const Json& document) {
    if (document.contains("int")) return document.at("int").get<int64_t>();
    if (document.contains("float")) return float_from_json(document.at("float"));
    if (document.contains("string")) return document.at("string").get<std::string>();
    if (document.contains("weight")) return weight_(document.at("weight")).constant;
    if (document.contains("ints")) return document.at("ints").get<Integers>();
    if (document.contains("strings")) return document.at("strings").get<std::vector<std::string>>();
    std::vector<float> floats;
    for (const Json& one : document.at("floats")) floats.push_back(float_from_json(one));
    return floats;
  }

  Values operands(const Json& list) {
    Values values;
    for (const Json& operand : list) {
      if (operand.is_object()) {
        const Value stored = weight_(operand.at("weight"));
        values.push_back(builder_.constant(stored.constant, stored.name));
      } else if (operand.is_null()) {
        values.push_back(ValueId::kNone);
      } else {
        const auto number = operand.get<size_t>();
        if (number >= values_.size() || values_[number] == ValueId::kNone) fail("value {} is not defined", number);
        values.push_back(values_[number]);
      }
    }
    return values;
  }

  FunctionRef<Value(int64_t)> weight_;
  Builder builder_;
  Values values_;
};

}  // namespace

DType stored_dtype(const Json& document) {
  const std::string name = document.at("dtype");
  const auto dtype = dtype_from_name(name);
  if (!dtype) fail("this release of Burnish does not know the element type '{}'", name);
  return *dtype;
}

Json graph_to_json(const Graph& graph, FunctionRef<int64_t(const ConstantPtr&, const std::string&)> number_weight) {
  Json document = GraphWriter(graph, number_weight).block(graph.body);
  document["output_names"] = graph.output_names;
  if (graph.origin) document["origin"] = origin_to_json(*graph.origin);
  Json& limits = document["dim_limits"] = Json::object();
  for (const auto& [name, limit] : graph.dim_limits) limits[name] = {{"max", limit.max}, {"meaning", limit.meaning}};
  return document;
}

Graph graph_from_json(const Json& document, FunctionRef<Value(int64_t)> weight) {
  return GraphReader(weight).read(document);
}

}  // namespace burnish
