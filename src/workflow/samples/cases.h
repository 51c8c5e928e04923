#pragma once

// Choosing the calls that a model is checked on.
#include <span>
#include <string>
#include <vector>

#include "runtime/runner.h"
#include "workflow/samples/samples.h"

namespace burnish {

/// One call that every candidate must get right.
struct Case {
  Batch inputs;
  /// Loss is measured on the samples where there are some, and else on the probes.
  bool is_sample = false;
  /// It is small, and holds none of the user's data.
  bool may_be_stored = false;
};

/// Such as "a probe of shape [2, 13]".
std::string to_string(const Case& each);

struct CaseWishes {
  /// Besides the probes: the longest row, the workload and batches of the samples.
  bool with_samples = false;
  DimSizes workload;
};

struct Cases {
  /// The probes come first, smallest first: a disagreement is then settled where that is cheapest.
  std::vector<Case> all;
  /// Only `with_samples`.
  Workload workload;
  /// Sentences on what had to be left out.
  std::vector<std::string> left_out;
};

/// Made-up inputs may not suit a model from an ONNX file. So where there is a `baseline`, each is tried on it, and in
/// other sizes and values until it gives an answer with no NaN. Fails, saying what to pass, when none does.
Cases choose_cases(Samples& samples, const CaseWishes& wishes, const Runner* baseline);

/// Gives a language model's probes the caches that `runner` makes. It must come before anything answers them.
void make_pasts_real(std::span<const Case> cases, const Runner& runner);

Workload choose_workload(Samples& samples, const DimSizes& sizes, const Runner* baseline);

}  // namespace burnish
