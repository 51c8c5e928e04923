#include "passes/raise.h"

#include <algorithm>

#include "ir/ops/ort_quantized.h"
#include "passes/decompose.h"
#include "passes/raise/rules.h"
#include "passes/simplify.h"

namespace burnish {
namespace {

// Their patterns have no node in common, so they share a sweep.
bool raise_layer(raising::Raiser& b, const Node& node) {
  return raise_linear(b, node) || raise_row_norm(b, node) || raise_group_norm(b, node) || raise_activation(b, node) ||
         raise_softmax(b, node);
}

bool raise_mixing(raising::Raiser& b, const Node& node) { return raise_attention(b, node) || raise_pool(b, node); }

// In order: a later pattern may be made of what an earlier rule raised.
const std::vector<raising::Rule> kRules = {raising::settle_head_count, raise_layer, raising::raise_rotary,
                                           raise_mixing};

bool is_own(const Node& node) {
  return node.definition != nullptr && node.definition->large() && (node.definition->since == 0 || node.is("Gelu"));
}

}  // namespace

bool raising::Raiser::decline(std::string_view pattern, const Node& node, std::string reason) {
  if (declined_.insert(&node).second) {
    report_.near_matches.push_back({std::string(pattern), to_string(node), std::move(reason)});
  }
  return false;
}

ValueId raising::Raiser::transposed(ValueId matrix) {
  const auto [place, added] = transposes_.try_emplace(matrix);
  if (added) place->second = constant(Constant::transposed(source()[matrix].constant), source()[matrix].name);
  return place->second;
}

Graph raise_operators(const Graph& graph, RaiseReport* report) {
  RaiseReport result;
  // The fused operators of ONNX and ONNX Runtime decompose into Burnish's.
  const auto stays = [](const Graph&, const Node& node) { return is_own(node) || ops::is_ort_quantized(node); };
  Graph raised = simplify(decompose(graph, stays));
  for (const raising::Rule rule : kRules) {
    raising::Raiser raiser(raised, result);
    raised = raiser.sweep([&](Rewriter&, const Node& node) { return rule(raiser, node); });
  }
  raised = simplify(raised);
  for_each_node(raised.body, [&](const Node& node) {
    if (is_own(node)) ++result.fused[node.op];
  });
  if (report != nullptr) *report = std::move(result);
  return raised;
}

}  // namespace burnish
