#include "workflow/calls/output_roles.h"

#include <algorithm>

#include "base/error.h"
#include "ir/rewriter.h"
#include "passes/outputs.h"
#include "workflow/calls/decoder_calls.h"

namespace burnish {
namespace {

constexpr const char* kSentenceEmbedding = "sentence_embedding";

// A classifier's only output is its logits whatever its name, unless they have been turned into probabilities.
bool holds_logits(const Graph& graph, size_t position, const std::string& task) {
  if (graph.output_names[position].ends_with("logits")) return true;
  if (!task.ends_with("classification") || graph.output_names.size() != 1) return false;
  const Node* last = Usage(graph).producer(graph.body.outputs[position]);
  return last != nullptr && !last->is("Softmax") && !last->is("Sigmoid");
}

OutputKind kind_of(const TensorType& type, bool logits, const std::string& task, bool multi_label) {
  if (!is_floating(type.dtype)) return OutputKind::kIntegers;
  if (!type.shape || type.rank() == 0) return OutputKind::kTensor;
  // One number for each sample has no size of its own to measure an error against, and is no distribution.
  if (type.rank() == 1 || (type.rank() == 2 && type.dim(1) == 1)) return OutputKind::kScores;
  if (!logits) return OutputKind::kTensor;
  if (task == "question-answering") return OutputKind::kLogits;
  return multi_label || type.dim(-1) == 1 ? OutputKind::kScores : OutputKind::kLogits;
}

}  // namespace

std::vector<std::string> counted_outputs(const Signature& signature) {
  std::vector<std::string> names;
  for (const Port& output : signature.outputs) {
    if (output.name == kSentenceEmbedding) return {output.name};
    names.push_back(output.name);
  }
  // A decoder's caches are only for its next call.
  const auto is_cache = [](const std::string& name) { return name.starts_with("present"); };
  if (!std::ranges::all_of(names, is_cache)) std::erase_if(names, is_cache);
  return names;
}

std::vector<OutputRole> output_roles(const Graph& graph, const std::string& task, bool multi_label) {
  const Signature signature = signature_of(graph);
  const std::vector<std::string> counted = counted_outputs(signature);
  std::vector<std::string> per_token = graph.origin ? std::vector<std::string>() : per_token_outputs(graph);
  if (is_language_model(signature)) per_token = {kLogitsOutput};
  std::vector<OutputRole> roles;
  for (const Port& output : signature.outputs) {
    const OutputKind kind = kind_of(output.type, holds_logits(graph, roles.size(), task), task, multi_label);
    roles.push_back({.name = output.name,
                     .kind = kind,
                     .per_token = std::ranges::count(per_token, output.name) > 0,
                     .counted = std::ranges::count(counted, output.name) > 0,
                     .budget = default_budget(kind)});
  }
  return roles;
}

std::string padding_mask_of(const Graph& graph) {
  if (is_language_model(signature_of(graph))) return std::string(kTokenMask);
  const ValueId mask = find_padding_mask(graph);
  return mask == ValueId::kNone ? "" : graph[mask].name;
}

void set_budgets(std::vector<OutputRole>& roles, std::span<const LossLimit> limits) {
  std::vector<std::string> counted;
  for (OutputRole& role : roles) {
    if (role.counted) counted.push_back(role.name);
    for (const std::string& output : {std::string(), role.name}) {
      for (const LossLimit& limit : limits) {
        if (limit.output != output) continue;
        role.budget = limit.loss;
        role.limited = true;
      }
    }
  }
  for (const LossLimit& limit : limits) {
    if (limit.output.empty() || std::ranges::count(counted, limit.output) > 0) continue;
    fail("--max-loss names '{}', but the outputs whose loss counts are: {}", limit.output, join(counted));
  }
}

}  // namespace burnish
