#include "formats/onnx/forms.h"

#include <algorithm>
#include <bit>
#include <ranges>

#include "formats/onnx/carried.h"
#include "formats/onnx/changes.h"
#include "formats/onnx/standard.h"

namespace burnish::onnx {
namespace {

/// An operator that another replaced, in the opset that introduced the other.
struct Renaming {
  std::string_view before, after;
};

constexpr Renaming kRenamings[] = {{"Upsample", "Resize"}, {"Scatter", "ScatterElements"}};
constexpr int64_t kOpsetOfNegativeAxes = 11;

// By bits, since a sentinel may be a NaN.
bool identical(const Attribute::Value& a, const Attribute::Value& b) {
  const auto* x = std::get_if<float>(&a);
  const auto* y = std::get_if<float>(&b);
  return x != nullptr && y != nullptr ? std::bit_cast<uint32_t>(*x) == std::bit_cast<uint32_t>(*y) : a == b;
}

void drop_defaults(Node& node) {
  for (const auto& [name, preset] : node.definition->attributes) {
    const Attribute::Value* value = node.attributes.find(name);
    if (value != nullptr && identical(*value, preset) && !is_required(*node.definition, name)) {
      node.attributes.erase(name);
    }
  }
}

void drop_omitted_inputs(Node& node) {
  // Loop's first two inputs are optional, but must be listed.
  const size_t listed = node.op == "Loop" ? 2 : 0;
  while (!node.inputs.empty() && node.inputs.back() == ValueId::kNone) node.inputs.pop_back();
  node.inputs.resize(std::max(node.inputs.size(), listed), ValueId::kNone);
}

int64_t first_opset_with_types(const Site& site) {
  const Node& node = site.node;
  int64_t first = 0;
  for (size_t input = 0; input < node.inputs.size(); ++input) {
    first = std::max(first, first_opset_taking(node.op, input, site.graph.type(node.inputs[input]).dtype));
  }
  for (const ValueId output : node.outputs) {
    // An operator gives bfloat16 from the opset in which it takes it, and some have no operand of their result's type.
    const DType dtype = site.graph.type(output).dtype;
    first =
        std::max(first, dtype == DType::kBFloat16 ? first_opset_taking(node.op, 0, dtype) : first_opset_with(dtype));
  }
  return first;
}

void count_axes_from_front(const Site& site) {
  Node& node = site.node;
  const TensorType& type = site.graph.type(node.input(0));
  if (!type.shape || node.op == "OneHot") return;
  if (const auto* axis = std::get_if<int64_t>(node.attributes.find("axis")); axis != nullptr && *axis < 0) {
    node.attributes.set("axis", *axis < -type.rank() ? *axis : *axis + type.rank());
  }
  if (const auto* given = std::get_if<Integers>(node.attributes.find("axes"))) {
    Integers axes = *given;
    const int64_t rank = type.rank() + (node.op == "Unsqueeze" ? std::ssize(axes) : 0);
    for (int64_t& axis : axes) axis += axis < 0 && axis >= -rank ? rank : 0;
    node.attributes.set("axes", axes);
  }
}

}  // namespace

bool to_newest_form(const Site& site) {
  if (!site.node.domain.empty()) return true;
  for (const auto& [before, after] : kRenamings) {
    if (site.node.op == before && site.opset < first_opset_with(after)) site.node.op = after;
  }
  return std::ranges::all_of(changes_of(site.node.op), [&](const Change& change) {
    return change.opset <= site.opset || change.forward == nullptr || change.forward(change, site);
  });
}

int64_t to_form_of_opset(const Site& site) {
  Node& node = site.node;
  drop_defaults(node);
  if (!node.domain.empty()) return site.opset;
  int64_t needed = std::max(site.opset, first_opset_with_types(site));
  for (const Change& change : changes_of(node.op) | std::views::reverse) {
    if (change.opset <= site.opset || change.back == nullptr || change.back(change, site)) continue;
    return std::max<int64_t>(needed, change.opset);
  }
  for (const auto& [before, after] : kRenamings) {
    if (node.op == after && site.opset < first_opset_with(after)) node.op = before;
  }
  if (carried::find(site.graph.origin.get(), carried::early_operator(node.op)) == nullptr) {
    needed = std::max(needed, first_opset_with(node.op).value_or(0));
  }
  drop_omitted_inputs(node);
  if (site.opset < kOpsetOfNegativeAxes) count_axes_from_front(site);
  return needed;
}

bool keeps_its_form(std::string_view op, int64_t older, int64_t newer) {
  if (older != newer && newer > kNewestOpset) return false;
  for (const auto& [before, after] : kRenamings) {
    if (op != before) continue;
    if (older < first_opset_with(after) && newer >= first_opset_with(after)) return false;
    op = after;
  }
  return std::ranges::none_of(changes_of(op), [&](const Change& change) {
    return change.forward != nullptr && change.opset > older && change.opset <= newer;
  });
}

}  // namespace burnish::onnx
