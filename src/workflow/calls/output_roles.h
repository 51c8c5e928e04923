#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/signature.h"
#include "measure/loss.h"

namespace burnish {

/// How one output of a model is measured.
struct OutputRole {
  std::string name;
  OutputKind kind = OutputKind::kTensor;
  /// Its second axis runs over the tokens of the padding mask.
  bool per_token = false;
  /// It is timed, and its loss counts.
  bool counted = true;
  double budget = 0;
  /// The budget is the user's.
  bool limited = false;

  /// It is only for a decoder's next call.
  bool is_cache() const { return !counted && name.starts_with("present"); }
};

/// The outputs that users of such a model ask for: a `sentence_embedding` alone where there is one, else all but
/// caches.
std::vector<std::string> counted_outputs(const Signature& signature);

/// In the graph's order, with default budgets. A kind comes from the task, else from the output's type. No
/// output of a graph from an ONNX file is taken to be per token, as that shows only once it is raised.
std::vector<OutputRole> output_roles(const Graph& graph, const std::string& task, bool multi_label);

/// The name of the input that marks padding, or empty.
std::string padding_mask_of(const Graph& graph);

/// A `--max-loss`. With no output it applies to all that no other one names.
struct LossLimit {
  std::string output;
  double loss = 0;
};

/// Fails on an output that the model does not have or does not count.
void set_budgets(std::vector<OutputRole>& roles, std::span<const LossLimit> limits);

}  // namespace burnish
