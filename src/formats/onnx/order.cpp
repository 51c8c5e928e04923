#include "formats/onnx/order.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/error.h"

namespace burnish::onnx {
namespace {

class Sorter {
 public:
  Sorter(GraphProto& graph, Sorter* outer) : graph_(graph), outer_(outer), needs_(graph.nodes.size()) {}

  void sort() {
    define_names();
    for (current_ = 0; current_ < std::ssize(graph_.nodes); ++current_) {
      NodeProto& node = graph_.nodes[current_];
      for (const std::string_view input : node.inputs) {
        if (!input.empty() && !read(input)) fail("{} reads '{}', which nothing defines", node, input);
      }
      for (AttributeProto& attribute : node.attributes) {
        for (GraphProto& inner : attribute.graphs) Sorter(inner, this).sort();
      }
    }
    for (const ValueInfoProto& output : graph_.outputs) {
      if (!read(output.name)) fail("nothing defines the output '{}' of the graph '{}'", output.name, graph_.name);
    }
    reorder();
  }

 private:
  static constexpr int64_t kGiven = -1;

  /// A node's output, or an input or initializer.
  struct Source {
    int64_t node;
    size_t position;
  };

  void define(std::string_view name, Source source) {
    if (!sources_.try_emplace(name, source).second) fail("the name '{}' is defined twice", name);
  }

  void define_names() {
    sources_.reserve(graph_.nodes.size() + graph_.initializers.size());
    for (const ValueInfoProto& input : graph_.inputs) {
      if (input.name.empty()) fail("an input of the graph '{}' has no name", graph_.name);
      define(input.name, {kGiven});
    }
    std::unordered_set<std::string_view> initialized;
    for (const auto& initializer : graph_.initializers) {
      if (initializer.name.empty()) fail("an initializer has no name");
      if (!initialized.insert(initializer.name).second) fail("the name '{}' is defined twice", initializer.name);
      sources_.try_emplace(initializer.name, Source{kGiven});
    }
    for (int64_t index = 0; index < std::ssize(graph_.nodes); ++index) {
      const auto& outputs = graph_.nodes[index].outputs;
      for (size_t position = 0; position < outputs.size(); ++position) {
        if (!outputs[position].empty()) define(outputs[position], {index, position});
      }
    }
  }

  bool defined_already(std::string_view name) const {
    const auto found = sources_.find(name);
    if (found != sources_.end() && found->second.node < current_) return true;
    return outer_ != nullptr && outer_->defined_already(name);
  }

  /// Notes that the current node reads `name`. False when nothing defines it.
  bool read(std::string_view name) {
    const auto found = sources_.find(name);
    if (found == sources_.end()) return outer_ != nullptr && outer_->read(name);
    const auto [node, position] = found->second;
    // A name that this graph reuses has its outer meaning until then.
    if (node >= current_ && outer_ != nullptr && outer_->defined_already(name)) return outer_->read(name);
    if (node == kGiven) return true;
    graph_.nodes[node].outputs_read = std::max(graph_.nodes[node].outputs_read, position + 1);
    if (current_ < std::ssize(needs_)) needs_[current_].push_back(node);
    return true;
  }

  // Depth first, on a stack of its own, since a chain may be of any length.
  void reorder() {
    enum class State : uint8_t { kWaiting, kOpen, kPlaced };
    std::vector<State> states(needs_.size(), State::kWaiting);
    std::vector<NodeProto> sorted;
    sorted.reserve(needs_.size());
    std::vector<int64_t> path;
    for (int64_t root = 0; root < std::ssize(needs_); ++root) {
      if (states[root] == State::kWaiting) path.push_back(root);
      while (!path.empty()) {
        const int64_t node = path.back();
        states[node] = State::kOpen;
        if (needs_[node].empty()) {
          states[node] = State::kPlaced;
          sorted.push_back(std::move(graph_.nodes[node]));
          path.pop_back();
          continue;
        }
        const int64_t need = needs_[node].back();
        needs_[node].pop_back();
        if (states[need] == State::kOpen) fail("the graph has a cycle, through {}", graph_.nodes[need]);
        if (states[need] == State::kWaiting) path.push_back(need);
      }
    }
    graph_.nodes = std::move(sorted);
  }

  GraphProto& graph_;
  Sorter* outer_;
  std::unordered_map<std::string_view, Source> sources_;
  /// For each node, the nodes whose outputs it or its subgraphs read.
  std::vector<std::vector<int64_t>> needs_;
  int64_t current_ = 0;
};

}  // namespace

void sort_nodes(ModelProto& model) {
  Sorter(model.graph, nullptr).sort();
  for (auto& entry : model.functions) {
    FunctionProto& function = entry.second;
    with_context(text("the function '{}'", function.body.name), [&] {
      Sorter(function.body, nullptr).sort();
      for (AttributeProto& attribute : function.defaults) {
        for (GraphProto& graph : attribute.graphs) Sorter(graph, nullptr).sort();
      }
    });
  }
}

}  // namespace burnish::onnx
