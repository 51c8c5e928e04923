#pragma once

// Samples for when the user gives none.
#include <optional>
#include <string>
#include <vector>

#include "ir/signature.h"
#include "workflow/host/host.h"

namespace burnish {

struct BuiltInText {
  /// From the fewest tokens to the most, so that a run of them needs little padding.
  std::vector<TextSample> texts;
  std::vector<Tokens> tokens;
  /// There are enough that the tokenizer knows the words of, and the others are left out. Else all are kept.
  bool suits_tokenizer = false;
};

/// For a model that takes tokens: varied text in many languages, or queries with passages where it gives each sample
/// one score. Absent when the tokenizer gives what the model does not take.
std::optional<BuiltInText> built_in_text(Host& host, const Signature& signature, const std::string& tokenizer_json,
                                         const TextSettings& settings);

}  // namespace burnish
