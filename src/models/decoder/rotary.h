#pragma once

// Rotary position embeddings, with each of transformers' scalings.
#include <cstdint>
#include <optional>
#include <string_view>

#include "ir/builder.h"
#include "models/config.h"

namespace burnish::models::decoder {

struct Rotary {
  /// Radians for each position, one for each pair of elements that is turned.
  ConstantPtr frequencies;
  /// Multiplies the cosines and sines.
  float gain = 1;
  /// The most positions that it is meant for.
  int64_t reach = 0;

  /// A call with a position at or past this one has other frequencies for all of its positions.
  std::optional<int64_t> switch_at;
  /// Those, where they are fixed ("longrope").
  ConstantPtr long_frequencies;
  /// Otherwise ("dynamic") they are `frequencies` * (1 + growth * positions past the switch) ^ `exponents`.
  ConstantPtr exponents;
  float growth = 0;
};

/// What a family has for the settings that its rotary parameters leave out.
struct RotaryDefaults {
  double theta = 10000;
  /// Of each head's elements. Absent for a family that can only turn whole heads.
  std::optional<double> turned_share;
  /// Overrides the parameters' own original_max_position_embeddings.
  std::optional<int64_t> trained_length;
  /// As in the first Phi-3 checkpoints.
  bool yarn_means_longrope = false;
};

/// With those that transformers 4 writes at the top of a config, in the usual spelling.
RotaryDefaults read_rotary_defaults(const Config& settings, RotaryDefaults defaults = {});

/// transformers 4's rope_scaling, or else transformers 5's rope_parameters. Either may be absent.
Config rotary_parameters(const Config& settings);

Rotary read_rotary(const Config& parameters, const RotaryDefaults& defaults, int64_t head_size, int64_t max_positions);

struct RotaryTables {
  ValueId cos = ValueId::kNone;
  ValueId sin = ValueId::kNone;
};

/// [B, S, pairs] for `positions` [B, S]. They are computed in the graph, so a long context costs no stored table.
RotaryTables rotary_tables(Builder& b, const Rotary& rotary, ValueId positions);

}  // namespace burnish::models::decoder
