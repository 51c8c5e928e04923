#include "targets/refused.h"

#include <optional>

#include "base/error.h"
#include "ir/ops/attention.h"
#include "ir/ops/normalization.h"
#include "ir/rewriter.h"
#include "passes/simplify.h"
#include "targets/prognosis.h"
#include "targets/standard_forms.h"

namespace burnish {
namespace {

constexpr std::string_view kMicrosoft = "com.microsoft";

// Empty unless it is one of ONNX Runtime's own.
std::string fused_name(const Node& node) {
  if (node.definition == nullptr) return node.domain == kMicrosoft ? node.op : "";
  if (node.is("SimplifiedLayerNormalization")) return node.op;
  return node.op.starts_with(kMicrosoft) ? node.op.substr(kMicrosoft.size() + 1) : "";
}

bool is_large(const Node& node) { return node.definition != nullptr && node.definition->large(); }

class Refusals {
 public:
  Refusals(const Target& target, const std::set<std::string>& failing) : target_(target), failing_(failing) {}

  bool refuses(const Graph& graph, const Usage& usage, const Node& node) const {
    if (!is_large(node)) return false;
    if (failing_.contains(node.op) || failing_.contains(fused_name(node))) return true;
    const OperandTypes types(graph, usage, node);
    return !target_.objection(node.op, types.inputs, node.attributes, types.outputs).empty();
  }

  /// Takes refused nodes apart by one step, which may give others. Absent where it found none to take apart.
  std::optional<Graph> step(const Graph& graph) const {
    return rewrite_if_any(graph, [&](Rewriter& b, const Node& node) {
      if (!refuses(graph, b.usage(), node)) return false;
      Values inputs = b.mapped(node.inputs);
      inputs.resize(node.definition->padded_input_count(inputs.size()), ValueId::kNone);
      try {
        b.replace(node, node.definition->decompose(b, node.attributes, inputs));
      } catch (const Error&) {
        if (!graph.origin) throw;
        return false;  // It needs sizes that only a call will give, so it stays a violation.
      }
      return true;
    });
  }

 private:
  const Target& target_;
  const std::set<std::string>& failing_;
};

// A fused kernel adds a mask's fill in float32. In a narrow type it would be infinite, and a row of padding NaN.
bool widen_masked_attention(Rewriter& b, const Node& node) {
  if (!node.is("Attention") || node.input(ops::kKeyMask) == ValueId::kNone) return false;
  const DType dtype = b.source().type(node.output()).dtype;
  if (bit_width(dtype) >= 32) return false;
  Values inputs = b.mapped(node.inputs);
  for (ValueId& input : inputs) {
    if (b.type(input).dtype == dtype) input = ops::widened(b, input);
  }
  b.replace(node, {b.cast(b.op("Attention", inputs, node.attributes), dtype)});
  return true;
}

}  // namespace

Graph decompose_refused(const Graph& graph, const Target& target, const std::set<std::string>& failing) {
  const Refusals refusals(target, failing);
  std::optional<Graph> opened = refusals.step(graph);
  if (!opened) return graph;
  while (std::optional<Graph> further = refusals.step(*opened)) opened = std::move(further);

  // What the decompositions brought in is spelled out too, as the file's opset or the provider may lack it.
  std::set<std::string> accepted;
  const Usage usage(graph);
  for_each_node(graph.body, [&](const Node& node) {
    if (is_large(node) && !refusals.refuses(graph, usage, node)) accepted.insert(node.op);
  });
  const auto stays = [&](const Graph& /*whole*/, const Node& node) { return accepted.contains(node.op); };
  const Graph result = in_standard_operators(rewrite(*opened, &widen_masked_attention), stays);
  // Channels-last nodes leave pairs of Transposes behind.
  return graph.origin ? result : simplify(result);
}

std::map<std::string, int64_t> fused_operators(const Graph& graph) {
  std::map<std::string, int64_t> counts;
  for_each_node(graph.body, [&](const Node& node) {
    if (const std::string name = fused_name(node); !name.empty()) ++counts[name];
  });
  return counts;
}

}  // namespace burnish
