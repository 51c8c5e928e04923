#include "compiler/planner.h"

#include <algorithm>

#include "base/error.h"
#include "compiler/engine_ops.h"

namespace burnish {
namespace {

using Space = Plan::Place::Space;

bool is_view(const Node& node) { return node.definition != nullptr && node.definition->kind == Operator::Kind::kView; }

class Planner {
 public:
  Planner(const Graph& graph, KernelMaker make_kernel)
      : graph_(graph),
        make_kernel_(make_kernel),
        owners_(graph.values.size()),
        places_(graph.values.size()),
        last_use_(graph.values.size()) {}

  Plan make() {
    find_lifetimes();
    place_inputs();
    const std::vector<size_t> to_copy = place_outputs();
    for (const Node& node : graph_.body.nodes) {
      if (!is_view(node)) schedule(node);
    }
    for (const size_t output : to_copy) {
      const ValueId value = graph_.body.outputs[output];
      add_step({.definition = find_operator("Identity"), .op = "Identity", .inputs = {value}}, {plan_.outputs[output]});
    }
    return std::move(plan_);
  }

 private:
  /// The value whose memory `value` is a view of, or itself.
  size_t owner(ValueId value) const { return owners_[index_of(value)]; }

  void find_lifetimes() {
    for (size_t index = 0; index < owners_.size(); ++index) owners_[index] = index;
    for (const Node& node : graph_.body.nodes) {
      if (is_view(node)) {
        // A view runs no step that could compare the sizes.
        if (element_count(graph_.type(node.inputs[0]).dims()) != element_count(graph_.type(node.output()).dims())) {
          fail("the engine cannot run this graph: {} may change the number of elements", node);
        }
        owners_[index_of(node.output())] = owner(node.inputs[0]);
        continue;
      }
      for_each_use(node, [&](ValueId value) { last_use_[owner(value)] = &node; });
      for (const ValueId output : node.outputs) {
        if (output != ValueId::kNone) last_use_[owner(output)] = &node;
      }
    }
  }

  void place_inputs() {
    plan_.symbols.push_back({std::string(engine_ops::kKeptRowsSymbol), Plan::Symbol::kKeptRows, 0});
    for (int input = 0; input < std::ssize(graph_.body.inputs); ++input) {
      const ValueId value = graph_.body.inputs[input];
      places_[owner(value)] = {Space::kInput, input};
      for (int axis = 0; axis < graph_.type(value).rank(); ++axis) {
        const Dim& dim = graph_.type(value).dim(axis);
        if (dim.name() != nullptr) plan_.symbols.push_back({*dim.name(), input, axis});
        // The signature checks only numbers and lone names against what a call really passes.
        if (dim.name() == nullptr && !dim.value()) {
          fail("the engine needs a number or a name for axis {} of the input '{}'", axis, graph_[value].name);
        }
      }
    }
  }

  // Returns the outputs that need a copy, as their memory is an input's, a constant's or an earlier output's.
  std::vector<size_t> place_outputs() {
    std::vector<size_t> to_copy;
    for (const ValueId value : graph_.body.outputs) {
      const Plan::Place place{Space::kOutput, static_cast<int32_t>(plan_.outputs.size())};
      if (places_[owner(value)].space == Space::kAbsent && !graph_.values[owner(value)].constant) {
        places_[owner(value)] = place;
      } else {
        to_copy.push_back(plan_.outputs.size());
      }
      plan_.outputs.push_back(operand_at(value, place));
    }
    return to_copy;
  }

  void schedule(const Node& node) {
    std::vector<Plan::Operand> outputs;
    for (const ValueId output : node.outputs) {
      if (output != ValueId::kNone && places_[owner(output)].space == Space::kAbsent) {
        const TensorType& type = graph_.type(output);
        places_[owner(output)] = {Space::kArena, take_buffer(element_count(type.dims()) * byte_size(type.dtype, 1))};
      }
      outputs.push_back(operand(output));
    }
    add_step(node, std::move(outputs));
    const auto release = [&](ValueId value) {
      if (value == ValueId::kNone || last_use_[owner(value)] != &node) return;
      last_use_[owner(value)] = nullptr;
      if (places_[owner(value)].space == Space::kArena) free_buffers_.push_back(places_[owner(value)].index);
    };
    std::ranges::for_each(node.inputs, release);
    std::ranges::for_each(node.outputs, release);
  }

  void add_step(const Node& node, std::vector<Plan::Operand> outputs) {
    Plan::Step step{node.op, make_kernel_(graph_, node), {}, std::move(outputs)};
    for (size_t input = 0; input < node.definition->padded_input_count(node.inputs.size()); ++input) {
      step.inputs.push_back(operand(node.input(input)));
    }
    plan_.scratch_bytes = std::max(plan_.scratch_bytes, step.kernel->scratch_bytes());
    plan_.steps.push_back(std::move(step));
  }

  // Prefers a free buffer of just this size, then one that is provably larger, then enlarges a smaller one; among
  // equals the last freed, which is likeliest to be in cache.
  int32_t take_buffer(const Dim& bytes) {
    for (int preference = 0; preference < 3; ++preference) {
      for (auto free = free_buffers_.rbegin(); free != free_buffers_.rend(); ++free) {
        const int32_t buffer = *free;
        const Dim spare = plan_.sizes[plan_.buffers[buffer]] - bytes;
        if (preference == 0 ? spare != 0 : !(preference == 1 ? spare : spare * -1).never_negative()) continue;
        if (preference == 2) plan_.buffers[buffer] = size_id(bytes);
        free_buffers_.erase(std::next(free).base());
        return buffer;
      }
    }
    plan_.buffers.push_back(size_id(bytes));
    return static_cast<int32_t>(plan_.buffers.size() - 1);
  }

  Plan::Operand operand(ValueId value) {
    if (value == ValueId::kNone) return {};
    Plan::Place& place = places_[owner(value)];
    if (place.space == Space::kAbsent) {
      place = {Space::kConstant, static_cast<int32_t>(plan_.constants.size())};
      plan_.constants.push_back(graph_.values[owner(value)].constant->materialize());
    }
    return operand_at(value, place);
  }

  Plan::Operand operand_at(ValueId value, Plan::Place place) {
    Plan::Operand operand{graph_.type(value).dtype, {}, place};
    for (const Dim& dim : graph_.type(value).dims()) operand.shape.push_back(size_id(dim));
    return operand;
  }

  Plan::SizeId size_id(const Dim& size) {
    const auto found = std::ranges::find(plan_.sizes, size);
    if (found != plan_.sizes.end()) return static_cast<Plan::SizeId>(found - plan_.sizes.begin());
    const auto is_bound = [&](const std::string& name) {
      return std::ranges::find(plan_.symbols, name, &Plan::Symbol::name) != plan_.symbols.end();
    };
    const auto is_computable = [&](const Dim::Term& term) { return std::ranges::all_of(term.symbols, is_bound); };
    if (!size.known() || !std::ranges::all_of(size.terms(), is_computable)) {
      fail("the engine cannot run this graph: the size {} does not follow from the inputs' shapes", size);
    }
    plan_.sizes.push_back(size);
    return static_cast<Plan::SizeId>(plan_.sizes.size() - 1);
  }

  const Graph& graph_;
  KernelMaker make_kernel_;
  std::vector<size_t> owners_;
  std::vector<Plan::Place> places_;
  std::vector<const Node*> last_use_;
  std::vector<int32_t> free_buffers_;
  Plan plan_;
};

}  // namespace

Plan make_plan(const Graph& graph, KernelMaker make_kernel) { return Planner(graph, make_kernel).make(); }

}  // namespace burnish
