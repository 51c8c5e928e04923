#include "passes/drop_embeddings.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "base/error.h"
#include "ir/rewriter.h"
#include "passes/outputs.h"

namespace burnish {
namespace {

bool attends(const Node& node) { return node.is("Attention") || node.is("Softmax"); }

class Cut {
 public:
  Cut(const Graph& graph, std::string_view mask) : graph_(graph), last_reads_(graph.values.size()) {
    for (const ValueId input : graph.body.inputs) {
      if (graph[input].name == mask) mask_ = input;
      if (input != mask_) dropped_.insert(input);
    }
    const std::vector<Node>& nodes = graph.body.nodes;
    for (size_t place = 0; place < nodes.size(); ++place) {
      if (!nodes[place].is("Shape"))
        for_each_use(nodes[place], [&](ValueId value) { last_reads_[index_of(value)] = place; });
    }
    for (const ValueId output : graph.body.outputs) last_reads_[index_of(output)] = nodes.size();
    find_states();
  }

  Graph apply() const {
    Graph source = graph_;
    source.values[index_of(states_)].name = "hidden_states";
    source.body.inputs = mask_ == ValueId::kNone ? Values{states_} : Values{states_, mask_};
    std::erase_if(source.body.nodes, [&](const Node& node) { return node.output() == states_; });
    std::vector<size_t> outputs(source.output_names.size());
    std::iota(outputs.begin(), outputs.end(), 0);
    // What is left of the embeddings is read only for its shape.
    const Graph needed = select_outputs(std::move(source), outputs);
    Graph result = rewrite(needed, [&](Rewriter& b, const Node& node) {
      if (!node.is("Shape") || !dropped_.contains(node.inputs[0])) return dropped_.contains(node.output());
      b.replace(node, {shape_from_states(b, node)});
      return true;
    });
    // With no position left to count, nothing limits the length.
    if (std::ranges::none_of(result.body.nodes,
                             [](const Node& node) { return node.is("Range") || node.is("CumSum"); })) {
      result.dim_limits.clear();
    }
    return result;
  }

 private:
  // The last before any attention through which all that the inputs give must pass.
  void find_states() {
    std::set<ValueId> derived = dropped_;
    size_t last_read = 0;
    for (const ValueId input : derived) last_read = std::max(last_read, last_reads_[index_of(input)]);
    const auto first_layer = std::ranges::find_if(graph_.body.nodes, attends);
    for (size_t place = 0; const Node& node : std::span(graph_.body.nodes.begin(), first_layer)) {
      bool derives = false;
      for_each_use(node, [&](ValueId value) { derives = derives || (derived.contains(value) && !node.is("Shape")); });
      if (derives && last_read <= place && node.outputs.size() == 1 && can_be_input(graph_.type(node.output()))) {
        states_ = node.output();
        dropped_ = derived;
      }
      for (const ValueId output : derives ? node.outputs : Values()) {
        derived.insert(output);
        last_read = std::max(last_read, last_reads_[index_of(output)]);
      }
      ++place;
    }
    if (states_ == ValueId::kNone || first_layer == graph_.body.nodes.end()) {
      fail("the model is not an encoder whose layers read nothing but hidden states and a mask");
    }
  }

  static bool can_be_input(const TensorType& type) {
    const auto is_plain = [](const Dim& size) { return size.value() || (size.name() != nullptr && !size.anonymous()); };
    return is_floating(type.dtype) && type.shape && type.rank() == 3 && std::ranges::all_of(type.dims(), is_plain);
  }

  ValueId shape_from_states(Rewriter& b, const Node& node) const {
    const Shape& states = graph_.type(states_).dims();
    Values sizes;
    for (const Dim& size : graph_.type(node.output()).contents.value_or(Shape{Dim::unknown()})) {
      const int64_t axis = std::ranges::find(states, size) - states.begin();
      if (axis == std::ssize(states) && !size.value())
        fail("its layers need the size {}, which hidden states do not have", size);
      sizes.push_back(axis == std::ssize(states)
                          ? b.integers({size.offset()})
                          : b.op("Shape", {b.mapped(states_)}, {{"start", axis}, {"end", axis + 1}}));
    }
    return b.op("Concat", sizes, {{"axis", 0}});
  }

  const Graph& graph_;
  ValueId mask_ = ValueId::kNone;
  std::vector<size_t> last_reads_;
  ValueId states_ = ValueId::kNone;
  /// The inputs that go, and all that is made of their elements before the states.
  std::set<ValueId> dropped_;
};

}  // namespace

Graph drop_embeddings(const Graph& graph, std::string_view mask) { return Cut(graph, mask).apply(); }

}  // namespace burnish
