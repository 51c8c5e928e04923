#include "passes/edit/split.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/format.h"
#include "ir/dead_code.h"

namespace burnish {
namespace {

using Parts = std::vector<std::optional<int64_t>>;

Parts place_nodes(const Graph& graph, std::span<const std::optional<int64_t>> wishes) {
  const std::vector<Node>& nodes = graph.body.nodes;
  Parts parts(wishes.begin(), wishes.end());
  Parts made_in(graph.values.size());
  for (size_t place = 0; place < nodes.size(); ++place) {
    for_each_use(nodes[place], [&](ValueId value) { parts[place] = std::max(parts[place], made_in[index_of(value)]); });
    for (const ValueId output : nodes[place].outputs) {
      if (output != ValueId::kNone) made_in[index_of(output)] = parts[place];
    }
  }
  const int64_t last = parts.empty() ? 0 : std::ranges::max(parts).value_or(0);
  std::vector<int64_t> first_read_in(graph.values.size(), last);
  for (size_t place = nodes.size(); place-- > 0;) {
    int64_t needed = last;
    for (const ValueId output : nodes[place].outputs) {
      if (output != ValueId::kNone) needed = std::min(needed, first_read_in[index_of(output)]);
    }
    parts[place] = parts[place].value_or(needed);
    for_each_use(nodes[place], [&](ValueId value) {
      first_read_in[index_of(value)] = std::min(first_read_in[index_of(value)], *parts[place]);
    });
  }
  return parts;
}

// So that the same name means the same value in every part.
Graph with_distinct_names(Graph graph) {
  std::set<std::string> taken(graph.output_names.begin(), graph.output_names.end());
  for (const ValueId input : graph.body.inputs) taken.insert(graph[input].name);
  for (const Node& node : graph.body.nodes) {
    for (const ValueId output : node.outputs) {
      if (output == ValueId::kNone) continue;
      std::string& name = graph.values[index_of(output)].name;
      const size_t position = std::ranges::find(graph.body.outputs, output) - graph.body.outputs.begin();
      if (position < graph.output_names.size()) {
        name = graph.output_names[position];
        continue;
      }
      while (name.empty() || !taken.insert(name).second) name += text("_{}", index_of(output));
    }
  }
  return graph;
}

Graph cut_out(const Graph& whole, const Parts& parts, int64_t part, bool is_last) {
  Graph graph{.values = whole.values, .dim_limits = whole.dim_limits, .origin = whole.origin};
  std::set<ValueId> read_here;
  std::set<ValueId> read_later;
  std::map<ValueId, int64_t> made_in;
  for (size_t place = 0; place < parts.size(); ++place) {
    const Node& node = whole.body.nodes[place];
    if (parts[place] >= part)
      for_each_use(node, [&](ValueId value) { (parts[place] == part ? read_here : read_later).insert(value); });
    if (parts[place] == part) graph.body.nodes.push_back(node);
    for (const ValueId output : node.outputs) made_in[output] = *parts[place];
  }
  for (size_t position = 0; position < whole.output_names.size(); ++position) {
    const ValueId output = whole.body.outputs[position];
    if (made_in.contains(output) ? made_in.at(output) != part : !is_last) continue;
    graph.body.outputs.push_back(output);
    graph.output_names.push_back(whole.output_names[position]);
    read_here.insert(output);
    read_later.erase(output);
  }
  std::ranges::copy_if(whole.body.inputs, std::back_inserter(graph.body.inputs),
                       [&](ValueId input) { return read_here.contains(input); });
  for (const auto& [value, maker] : made_in) {
    if (maker < part && read_here.contains(value)) graph.body.inputs.push_back(value);
    if (maker != part || !read_later.contains(value)) continue;
    graph.body.outputs.push_back(value);
    graph.output_names.push_back(whole[value].name);
  }
  remove_dead_code(graph);
  return graph;
}

}  // namespace

std::vector<Graph> split_graph(const Graph& graph, std::span<const std::optional<int64_t>> wishes) {
  const Graph whole = with_distinct_names(graph);
  const Parts parts = place_nodes(whole, wishes);
  const std::set<std::optional<int64_t>> used(parts.begin(), parts.end());
  std::vector<Graph> graphs;
  graphs.reserve(used.size());
  for (const std::optional<int64_t>& part : used)
    graphs.push_back(cut_out(whole, parts, *part, part == *used.rbegin()));
  return graphs;
}

}  // namespace burnish
