#pragma once

// Rounding weights in blocks, which several kinds of step do.

#include <functional>
#include <optional>

#include "flows/steps/lowering.h"

namespace burnish::flows {

struct BlockFormat {
  int64_t bits = 4;
  /// Below one, a whole row.
  int64_t size = 32;
  bool symmetric = true;

  /// With what `settings` say, in the spelling of Rtn's options.
  BlockFormat changed_by(const Field& settings) const;
  Field settings() const;
  friend bool operator==(const BlockFormat&, const BlockFormat&) = default;
};

/// The weights of a Linear, or a table of embeddings.
struct Weights {
  const Node& node;
  /// "lm_head" for the product that gives a language model's logits.
  std::string module;
  bool is_table;
};

constexpr std::string_view kHeadModule = "lm_head";

std::vector<Weights> weights_of(const Graph& graph, const Layer& layer);

/// Absent leaves them in floats.
using FormatChooser = std::function<std::optional<BlockFormat>(const Weights&)>;

/// The lowering's graph with QuantizedLinears. With `by_gptq` their errors make up for each other on the step's
/// samples.
Graph round_in_blocks(StepWork& work, Lowering& lowering, const FormatChooser& choose, bool by_gptq);

/// Where `options` ask for 2 bits.
void settle_bits(Field& options, std::string_view key, std::vector<std::string>& warnings);

}  // namespace burnish::flows
