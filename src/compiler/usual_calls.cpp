#include "compiler/usual_calls.h"

#include <algorithm>
#include <map>

#include "base/format.h"
#include "compiler/decoding/grouped_attention.h"
#include "ir/ops/support.h"
#include "ir/rewriter.h"

namespace burnish {
namespace {

using Axis = UsualCall::Axis;

// Axes with no name are guessed to agree with those in the same place of inputs like theirs.
std::string name_of(const Graph& graph, const Value& input, int axis) {
  if (!graph.origin) return to_string(input.type.dim(axis));
  const auto declared = graph.origin->input_shapes.find(input.name);
  const bool listed = declared != graph.origin->input_shapes.end() && std::ssize(declared->second) > axis;
  const std::string* name = listed ? declared->second[axis].name() : nullptr;
  return name != nullptr ? "name " + *name : text("axis {} of {} {}", axis, input.type.rank(), input.type.dtype);
}

Graph assume_inputs(Graph graph, UsualCall& call) {
  std::map<std::string, std::pair<Axis, Dim>> first_named;
  for (size_t position = 0; position < graph.body.inputs.size(); ++position) {
    Value& input = graph.values[index_of(graph.body.inputs[position])];
    if (input.preset) {
      call.omitted.push_back(position);
      input.type.shape.reset();  // No size can be read from an input that is absent.
    }
    for (int axis = 0; input.type.shape && axis < input.type.rank(); ++axis) {
      Dim& size = (*input.type.shape)[axis];
      if (size.value()) continue;
      const auto [first, added] = first_named.try_emplace(name_of(graph, input, axis), Axis{position, axis}, size);
      if (added) continue;
      call.equal.emplace_back(first->second.first, Axis{position, axis});
      size = first->second.second;
    }
  }
  return graph;
}

// table[:length] is as long as the shorter of the two. As a look-up it is `length` long, and agrees with the rest.
bool assume_table_suffices(Rewriter& b, const Node& node, UsualCall& call) {
  if (!node.is("Slice")) return false;
  const Values inputs = b.mapped(node.inputs);
  const auto setting = [&](size_t input, int64_t otherwise) {
    if (node.input(input) == ValueId::kNone) return Dim(otherwise);
    const auto contents = b.type(inputs[input]).contents;
    return contents && contents->size() == 1 ? contents->front() : Dim::unknown();
  };
  const TensorType table = b.type(inputs[0]);
  const auto axis = setting(3, 0).value();
  const auto length = input_axis_of(b.source(), setting(2, 0));
  if (!b.graph().constant(inputs[0]) || !axis || !length || setting(1, 0) != 0 || setting(4, 1) != 1) return false;
  if (*axis < -table.rank() || *axis >= table.rank()) return false;
  call.bounds.push_back({*length, table.fixed(*axis)});
  const ValueId rows = b.positions(b.mapped(b.source().body.inputs[length->input]), length->axis);
  b.replace(node, {b.op("Gather", {inputs[0], rows}, {{"axis", normalize_axis(*axis, table.rank())}})});
  return true;
}

}  // namespace

std::optional<Axis> input_axis_of(const Graph& graph, const Dim& size) {
  for (size_t position = 0; size.name() != nullptr && position < graph.body.inputs.size(); ++position) {
    const Shape shape = graph.type(graph.body.inputs[position]).shape.value_or(Shape());
    const auto found = std::ranges::find(shape, size);
    if (found != shape.end()) return Axis{position, static_cast<int>(found - shape.begin())};
  }
  return std::nullopt;
}

bool UsualCall::describes(std::span<const TensorView> inputs) const {
  const auto size_of = [&](const Axis& place) { return inputs[place.input].shape[place.axis]; };
  const auto is_full = [&](const FullMask& full) {
    const TensorView& mask = inputs[full.input];
    bool ones = mask.shape[1] == size_of(full.past) + size_of(full.fresh);
    ops::Line<double>{mask, 0, 1}.for_each(mask.count(), [&](int64_t, double value) { ones = ones && value == 1; });
    return ones;
  };
  return std::ranges::all_of(full_masks, is_full) &&
         std::ranges::all_of(equal, [&](const auto& pair) { return size_of(pair.first) == size_of(pair.second); }) &&
         std::ranges::all_of(bounds, [&](const Bound& bound) { return size_of(bound.axis) <= bound.max; }) &&
         std::ranges::none_of(omitted, [&](size_t input) { return inputs[input].present(); });
}

SpecializedGraph specialize_for_usual_calls(const Graph& graph) {
  UsualCall call;
  const Graph assumed = assume_inputs(graph, call);
  Rewriter rewriter(assumed);
  for (const ValueId input : assumed.body.inputs) {
    if (assumed[input].preset) rewriter.replace(input, rewriter.constant(assumed[input].preset));
  }
  Graph specialized = rewriter.sweep([&](Rewriter& b, const Node& node) {
    return assume_table_suffices(b, node, call) || assume_no_padding(b, node, call);
  });
  return {std::move(specialized), std::move(call)};
}

}  // namespace burnish
