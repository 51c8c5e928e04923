#include "compiler/planner.h"

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "compiler/engine_ops.h"
#include "compiler/shape_proofs.h"

namespace burnish {
namespace {

using Mode = Plan::Step::Mode;
using Space = Plan::Place::Space;

bool is_view(const Node& node) { return node.definition->kind == Operator::Kind::kView; }

class Planner {
 public:
  /// `inputs` are all that `block` reads and does not make, but for constants.
  Planner(const Graph& graph, const Block& block, const Values& inputs, KernelMaker make_kernel, Weights weights)
      : graph_(graph), block_(block), make_kernel_(make_kernel), weights_(weights) {
    plan_.slots = Plan::kAbsent + 1;
    if (&block == &graph.body) {
      plan_.symbols.push_back({std::string(engine_ops::kKeptRowsSymbol), Plan::Symbol::kKeptRows, 0});
    }
    for (const ValueId input : inputs) add_input(input);
    for (const ValueId argument : block.inputs) plan_.arguments.push_back(graph.type(argument));
  }

  Plan make() {
    find_lifetimes();
    for (const ValueId value : block_.outputs) {
      Memory* memory = memory_of(value);
      const bool copied = memory == nullptr || memory->place.space == Space::kOutput;
      if (!copied) memory->place = {Space::kOutput, static_cast<int32_t>(plan_.outputs.size())};
      plan_.outputs.push_back({Plan::kAbsent, copied});
    }
    for (const Node& node : block_.nodes) schedule(node);
    for (size_t i = 0; i < plan_.outputs.size(); ++i) plan_.outputs[i].slot = slot_of(block_.outputs[i]);
    return std::move(plan_);
  }

 private:
  /// The elements that a step makes, which views of them share.
  struct Memory {
    Plan::Place place;
    const Node* last_use;
  };

  /// Null where the elements are an input's or a constant's.
  Memory* memory_of(ValueId value) {
    const auto found = memory_numbers_.find(value);
    return found == memory_numbers_.end() ? nullptr : &memories_[found->second];
  }

  void add_input(ValueId value) {
    const int input = plan_.slots - 1;
    slots_[value] = plan_.slots++;
    const Shape shape = graph_.type(value).shape.value_or(Shape());
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      const std::string* name = shape[axis].name();
      if (name != nullptr && !is_bound(*name)) plan_.symbols.push_back({*name, input, axis});
      // The signature checks only numbers and lone names against what a call really passes.
      if (name == nullptr && !shape[axis].value() && &block_ == &graph_.body) {
        fail("the engine needs a number or a name for axis {} of the input '{}'", axis, graph_[value].name);
      }
    }
  }

  void find_lifetimes() {
    for (const Node& node : block_.nodes) {
      if (node.definition == nullptr) fail("the engine does not implement the operator {}", node);
      for_each_use(node, [&](ValueId value) {
        if (Memory* memory = memory_of(value)) memory->last_use = &node;
      });
      if (is_view(node)) {
        if (memory_of(node.inputs[0]) != nullptr) memory_numbers_[node.output()] = memory_numbers_.at(node.inputs[0]);
        continue;
      }
      for (const ValueId output : node.outputs) {
        memory_numbers_[output] = memories_.size();
        memories_.push_back({.last_use = &node});
      }
    }
  }

  void schedule(const Node& node) {
    Plan::Step step{.node = {node.definition, node.domain, node.op, node.scope, {}, node.outputs, node.attributes}};
    for (size_t input = 0; input < node.definition->padded_input_count(node.inputs.size()); ++input) {
      step.inputs.push_back(slot_of(node.input(input)));
    }
    bool sized = true;
    for (const ValueId output : node.outputs) {
      const Plan::Result& result = step.results.emplace_back(result_for(output, is_view(node)));
      sized = sized && is_sized(result);
    }
    step.mode = sized && always_fits(graph_, node) ? Mode::kProved : Mode::kChecked;
    if (node.definition->run_blocks != nullptr) {
      add_blocks(node, step);
    } else if (!is_view(node)) {
      step.label = node.op;
      step.kernel = make_kernel_(graph_, node);
      if (!step.kernel) step.mode = Mode::kEvaluated;
      if (step.kernel) plan_.scratch_bytes = std::max(plan_.scratch_bytes, step.kernel->scratch_bytes());
    }
    plan_.steps.push_back(std::move(step));
    const auto release = [&](ValueId value) {
      Memory* memory = memory_of(value);
      if (memory == nullptr || memory->last_use != &node) return;
      memory->last_use = nullptr;
      if (memory->place.space == Space::kArena) free_buffers_.push_back(memory->place.index);
      if (memory->place.space == Space::kGrowing) free_growing_.push_back(memory->place.index);
    };
    for_each_use(node, release);
    std::ranges::for_each(node.outputs, release);
  }

  void add_blocks(const Node& node, Plan::Step& step) {
    step.mode = Mode::kBlocks;
    for (const ValueId output : node.outputs) step.result_types.push_back(graph_.type(output));
    for (const Block& inner : node.blocks) {
      Plan::Subplan& subplan = step.blocks.emplace_back();
      Values inputs = inner.inputs;
      for (const ValueId value : captured_by(inner)) {
        if (graph_.constant(value)) continue;
        inputs.push_back(value);
        subplan.captured.push_back(slot_of(value));
      }
      subplan.plan = std::make_unique<const Plan>(Planner(graph_, inner, inputs, make_kernel_, weights_).make());
    }
  }

  static bool is_sized(const Plan::Result& result) {
    return result.shape && std::ranges::count(*result.shape, Plan::kLate) == 0;
  }

  Plan::Result result_for(ValueId value, bool view) {
    const TensorType& type = graph_.type(value);
    Plan::Result result{slots_[value] = plan_.slots++, type.dtype};
    if (type.shape) {
      result.shape.emplace();
      for (const Dim& dim : *type.shape) result.shape->push_back(size_id(dim));
    }
    if (view) return result;
    Plan::Place& place = memory_of(value)->place;
    if (place.space != Space::kOutput) {
      const bool early = is_sized(result) && !is_packed(type.dtype);
      const Dim bytes = early ? element_count(type.dims()) * byte_size(type.dtype, 1) : Dim::unknown();
      place =
          bytes.known() ? Plan::Place{Space::kArena, take_buffer(bytes)} : Plan::Place{Space::kGrowing, take_growing()};
    }
    result.place = place;
    return result;
  }

  // Prefers a free buffer of just this size, then one that is provably larger, then enlarges a smaller one; among
  // equals the last freed, which is likeliest to be in cache.
  int32_t take_buffer(const Dim& bytes) {
    constexpr int64_t kMostTried = 64;  // Keeps planning linear in the number of nodes.
    const auto end = free_buffers_.rbegin() + std::min(kMostTried, std::ssize(free_buffers_));
    for (int preference = 0; preference < 3; ++preference) {
      for (auto free = free_buffers_.rbegin(); free != end; ++free) {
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

  int32_t take_growing() {
    if (free_growing_.empty()) return plan_.growing_buffers++;
    const int32_t buffer = free_growing_.back();
    free_growing_.pop_back();
    return buffer;
  }

  Plan::Slot slot_of(ValueId value) {
    if (value == ValueId::kNone) return Plan::kAbsent;
    const auto [place, added] = slots_.try_emplace(value, ~static_cast<Plan::Slot>(plan_.constants.size()));
    if (!added) return place->second;
    const ConstantPtr constant = graph_.constant(value);
    const bool is_lazy = weights_ == Weights::kLazy;
    plan_.constants.push_back(is_lazy ? Tensor::borrow({constant->dtype(), constant->shape()})
                                      : constant->materialize());
    if (is_lazy) plan_.weights.push_back(constant);
    return place->second;
  }

  bool is_bound(const std::string& name) const {
    return std::ranges::find(plan_.symbols, name, &Plan::Symbol::name) != plan_.symbols.end();
  }

  Plan::SizeId size_id(const Dim& size) {
    const auto is_computable = [&](const Dim::Term& term) {
      return std::ranges::all_of(term.symbols, [&](const std::string& name) { return is_bound(name); });
    };
    if (!size.known() || !std::ranges::all_of(size.terms(), is_computable)) return Plan::kLate;
    std::vector<Plan::SizeId>& alike = size_ids_[to_string(size)];
    const auto found = std::ranges::find_if(alike, [&](Plan::SizeId id) { return plan_.sizes[id] == size; });
    if (found != alike.end()) return *found;
    plan_.sizes.push_back(size);
    return alike.emplace_back(static_cast<Plan::SizeId>(plan_.sizes.size() - 1));
  }

  const Graph& graph_;
  const Block& block_;
  KernelMaker make_kernel_;
  Weights weights_;
  std::unordered_map<ValueId, Plan::Slot> slots_;
  std::unordered_map<ValueId, size_t> memory_numbers_;
  std::vector<Memory> memories_;
  std::unordered_map<std::string, std::vector<Plan::SizeId>> size_ids_;
  std::vector<int32_t> free_buffers_;
  std::vector<int32_t> free_growing_;
  Plan plan_;
};

}  // namespace

Plan make_plan(const Graph& graph, KernelMaker make_kernel, Weights weights) {
  return Planner(graph, graph.body, graph.body.inputs, make_kernel, weights).make();
}

}  // namespace burnish
