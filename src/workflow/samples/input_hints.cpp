#include "workflow/samples/input_hints.h"

#include <algorithm>
#include <charconv>
#include <ranges>
#include <set>

#include "base/error.h"
#include "compiler/usual_calls.h"
#include "ir/operator.h"
#include "ir/ops/ort_quantized.h"
#include "ir/rewriter.h"
#include "measure/flops.h"
#include "workflow/calls/batch.h"

namespace burnish {
namespace {

using Nodes = std::vector<const Node*>;

// Unknown where there is no such axis.
Dim size_of(const Graph& graph, ValueId value, int64_t axis) {
  const TensorType& type = graph.type(value);
  return type.shape && axis >= -type.rank() && axis < type.rank() ? type.dim(axis) : Dim::unknown();
}

// The inputs whose elements reappear in the output.
Values carried_inputs(const Node& node) {
  static const std::set<std::string_view> kMovers = {"Cast",    "Expand",    "Flatten",  "Gather", "Identity",
                                                     "Reshape", "Pad",       "Slice",    "Split",  "Squeeze",
                                                     "Tile",    "Transpose", "Unsqueeze"};
  if (node.is("Concat")) return node.inputs;
  if (node.is("Where")) return {node.input(1), node.input(2)};
  return kMovers.contains(node.op) ? Values{node.input(0)} : Values{};
}

// For each value whose elements end up as indices or as divisors, those that suit all of their uses.
std::map<ValueId, IntegerRange> integer_ranges(const Graph& graph, const Nodes& nodes) {
  constexpr int64_t kLargestCount = 3;
  std::map<ValueId, IntegerRange> ranges;
  const auto narrow = [&](ValueId value, const IntegerRange& range) {
    IntegerRange& known = ranges.try_emplace(value, range).first->second;
    known.max = std::min(known.max, range.max);
    known.min = std::min(known.max, std::max(known.min, range.min));
  };
  for (const Node* node : nodes | std::views::reverse) {
    if (const bool quantized = node->is(ops::kGatherBlockQuantized);
        quantized || node->is("Gather") || node->is("GatherElements") || node->is("GatherQuantized")) {
      const int64_t axis =
          node->is("GatherQuantized") ? 0 : node->attributes.integer(quantized ? "gather_axis" : "axis");
      const int64_t rows = size_of(graph, node->input(0), axis).value().value_or(0);
      if (rows > 0) narrow(node->input(1), {0, rows - 1, "the table that it indexes"});
    }
    if (node->is("Div") || node->is("Mod") || node->is("TopK"))
      narrow(node->input(1), {1, kLargestCount, "the counts"});
    for (const ValueId output : node->outputs) {
      if (!ranges.contains(output)) continue;
      for (const ValueId input : carried_inputs(*node)) narrow(input, ranges.at(output));
    }
  }
  return ranges;
}

// By their anonymous symbols: the free sizes that meet a fixed one.
DimSizes implied_sizes(const Graph& graph, const Nodes& nodes) {
  DimSizes sizes;
  const auto meet = [&](const Dim& free, const Dim& fixed) {
    if (free.name() != nullptr && fixed.value() > 0) sizes.emplace(*free.name(), *fixed.value());
  };
  for (const Node* node : nodes) {
    const auto size = [&](size_t input, int64_t axis) { return size_of(graph, node->input(input), axis); };
    if (node->is("Conv")) meet(size(0, 1), size(1, 1) * node->attributes.integer("group"));
    if (node->is("ConvTranspose") || node->is("BatchNormalization")) meet(size(0, 1), size(1, 0));
    if (node->is("MatMul")) meet(size(0, -1), size(1, -2));
    if (node->is("Linear")) meet(size(0, -1), size(1, 1));
    if (node->is(ops::kMatMulNBits)) meet(size(0, -1), node->attributes.integer("K"));
    if (node->is("Gemm")) {
      meet(size(0, node->attributes.integer("transA") != 0 ? 0 : 1),
           size(1, node->attributes.integer("transB") != 0 ? 1 : 0));
    }
    if (node->definition == nullptr || node->definition->kind != Operator::Kind::kElementwise) continue;
    for (int64_t axis = -kMaxRank; axis < 0; ++axis) {
      for (const size_t side : {0, 1}) {
        if (size(1 - side, axis) != 1) meet(size(side, axis), size(1 - side, axis));
      }
    }
  }
  return sizes;
}

void replace_name(Signature& signature, const std::string& name, const Dim& size) {
  for (Port& port : signature.inputs) {
    for (Dim& dim : *port.type.shape) {
      if (dim == Dim::symbol(name)) dim = size;
    }
  }
}

// A sum of products, as in "past + 2*length", of numbers and of `names`; else unknown.
Dim parse_formula(std::string_view formula, const std::set<std::string>& names) {
  for (const char sign : {'+', '*'}) {
    const size_t place = formula.find(sign);
    if (place == std::string_view::npos) continue;
    const Dim left = parse_formula(formula.substr(0, place), names);
    const Dim right = parse_formula(formula.substr(place + 1), names);
    return sign == '+' ? left + right : left * right;
  }
  while (formula.starts_with(' ')) formula.remove_prefix(1);
  while (formula.ends_with(' ')) formula.remove_suffix(1);
  uint16_t number = 0;
  const auto [end, error] = std::from_chars(formula.begin(), formula.end(), number);
  if (error == std::errc() && end == formula.end()) return int64_t{number};
  return names.contains(std::string(formula)) ? Dim::symbol(std::string(formula)) : Dim::unknown();
}

void solve_formulas(Signature& signature) {
  constexpr size_t kLongestFormula = 200;
  const std::set<std::string> names = dim_names(signature);
  for (const std::string& name : names) {
    if (name.size() > kLongestFormula || std::ranges::count(name, '*') > 2) continue;
    if (const Dim size = parse_formula(name, names); size.known()) replace_name(signature, name, size);
  }
}

// A decoder's mask covers the cache and the new tokens, whatever its file calls that size.
void lengthen_mask(Signature& signature) {
  const auto ids = std::ranges::find(signature.inputs, kTokenIds, &Port::name);
  const auto mask = std::ranges::find(signature.inputs, kTokenMask, &Port::name);
  const auto cache = std::ranges::find_if(signature.inputs, [](const Port& port) {
    return (port.name.contains("past") || port.name.contains("cache")) && port.type.rank() >= 3;
  });
  const auto none = signature.inputs.end();
  if (ids == none || mask == none || cache == none || ids->type.rank() != 2 || mask->type.rank() != 2) return;
  Dim& length = (*mask->type.shape)[1];
  if (!length.value() && !cache->type.dim(-2).value()) length = cache->type.dim(-2) + ids->type.dim(1);
}

Port* port_of(Signature& signature, const Value& input) {
  const auto found = std::ranges::find(signature.inputs, input.name, &Port::name);
  return found == signature.inputs.end() ? nullptr : &*found;
}

void add_hints(const Graph& graph, Signature& signature) {
  Nodes nodes;
  for_each_node(graph.body, [&](const Node& node) { nodes.push_back(&node); });
  const std::map<ValueId, IntegerRange> ranges = integer_ranges(graph, nodes);
  const DimSizes sizes = implied_sizes(graph, nodes);
  for (const ValueId input : graph.body.inputs) {
    Port* port = port_of(signature, graph[input]);
    if (port == nullptr) continue;
    if (!port->range && !is_floating(port->type.dtype) && ranges.contains(input)) port->range = ranges.at(input);
    for (int64_t axis = 0; axis < port->type.rank(); ++axis) {
      const Dim own = size_of(graph, input, axis);
      if (own.name() != nullptr && sizes.contains(*own.name())) (*port->type.shape)[axis] = sizes.at(*own.name());
    }
  }
  for (const auto& [place, most] : specialize_for_usual_calls(graph).call.bounds) {
    const Port* port = port_of(signature, graph[graph.body.inputs[place.input]]);
    const std::string* name = port != nullptr ? port->type.dim(place.axis).name() : nullptr;
    if (name != nullptr) signature.dim_limits.try_emplace(*name, DimLimit{most, "the model's position table"});
  }
  lengthen_mask(signature);
  solve_formulas(signature);
}

}  // namespace

Signature signature_for_samples(Signature signature, const Graph* graph) {
  std::erase_if(signature.inputs, [](const Port& input) { return input.optional; });
  for (Port& port : signature.inputs) {
    if (!port.type.shape) port.type.shape = Shape(2, Dim::unknown());  // A matrix suits the most operators.
    // Unnamed dimensions of the same axis get one size, since inputs such as ids and their mask must agree.
    for (int64_t axis = 0; axis < port.type.rank(); ++axis) {
      if (!port.type.dim(axis).known()) (*port.type.shape)[axis] = Dim::symbol(text("axis_{}", axis));
    }
  }
  if (graph != nullptr && graph->origin) add_hints(*graph, signature);
  return signature;
}

Graph at_sizes(Graph graph, const Signature& signature, const DimSizes& sizes) {
  for (const ValueId id : graph.body.inputs) {
    Value& input = graph.values[index_of(id)];
    const auto port = std::ranges::find(signature.inputs, input.name, &Port::name);
    if (input.preset) input.type.shape = shape_of(input.preset->shape());
    if (port != signature.inputs.end() && input.type.shape) input.type.shape = shape_of(extents_at(*port, sizes));
  }
  return rewrite(graph, [](Rewriter&, const Node&) { return false; });
}

double flops_of_call(const Graph& graph, const Batch& inputs) {
  const Signature named = signature_for_samples(signature_of(graph), &graph);
  return count_flops(at_sizes(graph, named, sizes_of(named, inputs))).count;
}

}  // namespace burnish
