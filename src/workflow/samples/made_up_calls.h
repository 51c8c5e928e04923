#pragma once

// The probes and the workload of a language model.
#include <cstdint>
#include <optional>
#include <span>

#include "workflow/samples/samples.h"

namespace burnish {

/// A `--workload` size that is no dimension of the model: how many tokens follow the prompt.
constexpr const char* kNewTokens = "new_tokens";

class MadeUpCalls {
 public:
  static constexpr size_t kProbeCount = 7;

  /// Rows are `texts` end to end, and never longer than `context`. The first two arguments must outlive this.
  MadeUpCalls(const Signature& signature, std::span<const Tokens> texts, int64_t context,
              std::optional<int64_t> fixed_rows);

  /// The smallest first: cached steps, and then prompts with every kind of padding.
  Batch probe(size_t index) const;
  /// One row, of `length` tokens if the context allows.
  Batch prompt(int64_t length) const;
  /// Fails on a name or a size that the model does not take.
  Workload workload(const DimSizes& sizes) const;

 private:
  const Signature& signature_;
  std::span<const Tokens> texts_;
  int64_t context_;
  std::optional<int64_t> fixed_rows_;
};

}  // namespace burnish
