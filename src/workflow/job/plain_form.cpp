#include "workflow/job/plain_form.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <unordered_map>

#include "base/format.h"
#include "formats/onnx/names.h"
#include "ir/rewriter.h"
#include "passes/precision/delicate_values.h"
#include "passes/precision/narrow_forms.h"
#include "targets/fusions.h"
#include "targets/lower.h"

namespace burnish {
namespace {

// Passes hand a node's scope on to what replaces it, so a scope of this and a number traces a node through them.
constexpr char kTracer = '\1';

// Lowering leaves the LayerNormalization that it makes to the writer, as a foreign node.
bool adopt_layer_norm(Rewriter& b, const Node& node) {
  const bool made = node.definition == nullptr && node.domain.empty() && node.op == "LayerNormalization" &&
                    node.scope.starts_with(kTracer) && node.scope.ends_with(" LayerNorm");
  if (made) b.replace(node, b.node(*find_operator(node.op), b.mapped(node.inputs), node.attributes, {}, 1));
  return made;
}

void trace(Block& block, std::vector<const Node*>& traced, const Block& original) {
  for (size_t place = 0; place < block.nodes.size(); ++place) {
    Node& node = block.nodes[place];
    node.scope = text("{}{} {}", kTracer, traced.size(), node.op);
    traced.push_back(&original.nodes[place]);
    for (size_t inner = 0; inner < node.blocks.size(); ++inner) {
      trace(node.blocks[inner], traced, original.nodes[place].blocks[inner]);
    }
  }
}

// Gives the node that each of the block's own comes from.
std::vector<const Node*> untrace(Block& block, const std::vector<const Node*>& traced) {
  std::vector<const Node*> wholes;
  wholes.reserve(block.nodes.size());
  for (Node& node : block.nodes) {
    wholes.push_back(node.scope.starts_with(kTracer) ? traced[std::stoul(node.scope.substr(1))] : nullptr);
    if (wholes.back() != nullptr) node.scope = wholes.back()->scope;
    for (Block& inner : node.blocks) untrace(inner, traced);
  }
  return wholes;
}

// A weight that a fusion joins is named after its node's scope.
void untrace_names(Graph& graph, const std::vector<const Node*>& traced) {
  for (Value& value : graph.values) {
    if (!value.name.starts_with(kTracer)) continue;
    const std::string& scope = traced[std::stoul(value.name.substr(1))]->scope;
    value.name = scope + value.name.substr(value.name.find('.') + (scope.empty() ? 1 : 0));
  }
}

// A value that outlives raising keeps its name. A node whose values are gone went into what read them.
std::vector<const Node*> heirs_of(const Graph& given, const Graph& raised) {
  std::unordered_map<std::string_view, const Node*> makers;
  for (const Node& node : raised.body.nodes) {
    for (const ValueId output : node.outputs) {
      if (output != ValueId::kNone && !raised[output].name.empty()) makers.emplace(raised[output].name, &node);
    }
  }
  std::vector<const Node*> heirs(given.body.nodes.size());
  std::vector<const Node*> heirs_of_readers(given.values.size());
  for (size_t place = heirs.size(); place-- > 0;) {
    const Node& node = given.body.nodes[place];
    for (const ValueId output : node.outputs) {
      if (output == ValueId::kNone || heirs[place] != nullptr || !is_floating(given.type(output).dtype)) continue;
      const auto maker = makers.find(given[output].name);
      heirs[place] = maker != makers.end() ? maker->second : heirs_of_readers[index_of(output)];
    }
    for (const ValueId input : node.inputs) {
      if (input != ValueId::kNone && heirs[place] != nullptr) heirs_of_readers[index_of(input)] = heirs[place];
    }
  }
  return heirs;
}

// As a file spells it, with no domain.
bool has_operator(const Node& node, std::string_view op) {
  return node.op == op || (node.op.ends_with(op) && node.op[node.op.size() - op.size() - 1] == '.');
}

}  // namespace

PlainForm::PlainForm(const Graph& raised, const Graph& given) : PlainForm(raised, given, &lower_to_plain_onnx) {}

PlainForm::PlainForm(const Graph& raised, const Graph& given, const Target& target, DType dtype)
    : PlainForm(raised, given, [&](const Graph& graph) { return lower_for_narrowing(graph, target, dtype); }) {}

PlainForm::PlainForm(const Graph& raised, const Graph& given, FunctionRef<Graph(const Graph&)> lower)
    : given_(given), graph_(raised) {
  std::vector<const Node*> traced;
  trace(graph_.body, traced, raised.body);
  graph_ = rewrite(lower(graph_), &adopt_layer_norm);
  wholes_ = untrace(graph_.body, traced);
  untrace_names(graph_, traced);
  for (size_t place = 0; place < wholes_.size(); ++place) parts_.emplace(wholes_[place], place);
  find_absorbers(raised);
  if (given.origin) {
    heirs_ = heirs_of(given, raised);
    adopt_given_names();
  }
  const onnx::Names names(graph_);
  names_.reserve(wholes_.size());
  for (const Node& node : graph_.body.nodes) names_.push_back(names.of(node));
}

void PlainForm::find_absorbers(const Graph& raised) {
  const Usage usage(raised);
  for (const Node& node : raised.body.nodes | std::views::reverse) {
    if (parts_.contains(&node) || node.output() == ValueId::kNone || usage.readers(node.output()).empty()) continue;
    const Node* reader = usage.readers(node.output()).front();
    const Node* absorber = absorbers_.contains(reader) ? absorbers_.at(reader) : reader;
    absorbers_.emplace(&node, absorber);
  }
}

// The parts of a large operator take the names of the nodes that it was raised from, operator by operator.
void PlainForm::adopt_given_names() {
  std::multimap<std::pair<const Node*, std::string_view>, const Node*> unclaimed;
  std::set<std::pair<std::string_view, std::string_view>> as_given;
  for (size_t place = 0; place < heirs_.size(); ++place) {
    const Node& node = given_.body.nodes[place];
    unclaimed.insert({{heirs_[place], node.op}, &node});
    as_given.emplace(node.scope, node.op);
  }
  for (size_t place = 0; place < wholes_.size(); ++place) {
    Node& node = graph_.body.nodes[place];
    const Node* whole = wholes_[place];
    if (whole == nullptr || whole->definition == nullptr || !node.blocks.empty()) continue;
    const auto [first, end] = unclaimed.equal_range({whole, node.op});
    if (whole->definition->large() && first != end) {
      node.scope = first->second->scope;
      unclaimed.erase(first);
    } else if (!node.scope.empty() && !as_given.contains({node.scope, node.op})) {
      node.scope = text("{}/{}", node.scope, node.op);  // It must not take the name of a node that it stands beside.
    }
  }
}

std::string PlainForm::describe(size_t place) const {
  const Node& node = graph_.body.nodes[place];
  if (!names_[place].empty()) return text("{} ({})", names_[place], node.op);
  const bool named = node.output() != ValueId::kNone && !graph_[node.output()].name.empty();
  return named ? text("the {} that gives '{}'", node.op, graph_[node.output()].name) : node.op;
}

std::vector<size_t> PlainForm::parts_of(const Node* whole) const {
  std::vector<size_t> places;
  for (auto [part, end] = parts_.equal_range(whole); whole != nullptr && part != end; ++part) {
    places.push_back(part->second);
  }
  return places;
}

std::vector<size_t> PlainForm::parts_or_absorbers(const Node* whole) const {
  const auto absorber = absorbers_.find(whole);
  return parts_of(absorber != absorbers_.end() ? absorber->second : whole);
}

bool PlainForm::has_weights(size_t place) const {
  const Node& node = graph_.body.nodes[place];
  return is_product(node) &&
         std::ranges::any_of(node.inputs, [&](ValueId input) { return graph_.constant(input) != nullptr; });
}

std::vector<size_t> PlainForm::parts_of_layer(const Node* whole) const {
  std::vector<size_t> places = parts_or_absorbers(whole);
  if (absorbers_.contains(whole)) std::erase_if(places, [&](size_t place) { return !has_weights(place); });
  return places;
}

std::vector<size_t> PlainForm::counterparts(const PlainForm& other, size_t place) const {
  const Node& node = other.graph_.body.nodes[place];
  const Node* whole = other.whole_of(place);
  if (other.has_weights(place)) return parts_of_layer(whole);
  std::vector<size_t> places = parts_or_absorbers(whole);
  std::vector<size_t> same = places;
  std::erase_if(same, [&](size_t part) { return graph_.body.nodes[part].op != node.op || has_weights(part); });
  if (!same.empty() || only_moves(node)) return same;
  std::erase_if(places, [&](size_t part) { return !is_fusion(graph_.body.nodes[part]); });
  return places;
}

PlainForm::Match PlainForm::named(std::string_view name) const {
  if (name.empty()) return {};
  Match match;
  for (size_t place = 0; place < names_.size(); ++place) {
    if (names_[place] == name || graph_.body.nodes[place].scope == name) match.places.push_back(place);
  }
  for (size_t place = 0; place < heirs_.size(); ++place) {
    const Node& node = given_.body.nodes[place];
    const auto is_same = [&](size_t part) { return graph_.body.nodes[part].op == node.op; };
    if (node.scope != name || std::ranges::any_of(match.places, is_same)) continue;
    std::ranges::copy(parts_of(heirs_[place]), std::back_inserter(match.places));
  }
  match.found = !match.places.empty();
  for_each_node(given_.body, [&](const Node& node) { match.found = match.found || node.scope == name; });
  return match;
}

PlainForm::Match PlainForm::of_operator(std::string_view op) const {
  if (op.empty()) return {};
  Match match;
  std::unordered_map<const Node*, bool> spells_it;
  for (size_t place = 0; place < wholes_.size(); ++place) {
    const bool own = has_operator(graph_.body.nodes[place], op);
    spells_it[wholes_[place]] |= own;
    if (own || (wholes_[place] != nullptr && has_operator(*wholes_[place], op))) match.places.push_back(place);
  }
  for (size_t place = 0; place < heirs_.size(); ++place) {
    if (!has_operator(given_.body.nodes[place], op) || std::exchange(spells_it[heirs_[place]], true)) continue;
    std::ranges::copy(parts_of(heirs_[place]), std::back_inserter(match.places));
  }
  match.found = !match.places.empty();
  for_each_node(given_.body, [&](const Node& node) { match.found = match.found || has_operator(node, op); });
  return match;
}

}  // namespace burnish
