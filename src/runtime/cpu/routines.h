#pragma once

// The boundary between kernels, which split work among threads, and the routines in simd/, which do one thread's
// piece and are compiled once for each instruction set.
#include <cstdint>

#include "base/cpu.h"

namespace burnish::cpu {

enum class Activation : uint8_t { kNone, kGelu, kGeluTanh, kRelu, kSilu, kSigmoid, kTanh };

/// The rows of a GEMM's register tile, on every instruction set.
constexpr int64_t kTileRows = 6;
/// Up to this many rows, a product waits on its weights.
constexpr int64_t kStreamedRows = 32;

/// Some rows of the input times part of the depth of one panel of weights.
struct PanelProduct {
  const float* input;
  int64_t input_stride;
  int64_t rows;
  const float* panel;  // [depth, panel_width]
  int64_t depth;
  float* output;
  int64_t output_stride;  // The residual's too.
  int64_t columns;        // At most panel_width.

  /// The sums start from what `output` holds when this is set; else from the bias, or zero.
  bool resume;
  const float* bias;
  /// The epilogue: output = activation(sums) + residual.
  Activation activation;
  const float* residual;

  /// The weights that this thread will want next, as many as `panel` has. They are fetched behind the arithmetic.
  const void* upcoming;
  int64_t upcoming_bits = 32;
};

/// One head's rows of a query, key, value or output.
struct HeadRows {
  float* start;
  int64_t stride;
  int64_t size;
};

/// An element for each query and key. A stride is zero where they repeat.
template <class T>
struct PerScore {
  const T* start;  // Null when absent.
  int64_t query_stride;
  int64_t key_stride;
};

/// One head of one sequence, for up to `panel_width` queries.
struct HeadAttention {
  HeadRows query;
  HeadRows key;
  HeadRows value;
  HeadRows output;
  int64_t queries;
  int64_t keys;
  float scale;
  /// A score starts from zero where this is false.
  PerScore<bool> gate;
  PerScore<float> bias;
  /// Added to each key's scores. Optional.
  const float* key_bias;
  /// Query q sees the keys before `keys_seen + q`. The others get `future_bias` in place of their key bias.
  int64_t keys_seen;
  float future_bias;
  /// The output of a query whose scores are all minus infinity, and of one that has a NaN among them.
  float if_hidden;
  float if_nan;
  /// Optional. Element d is the bias for a query d positions after its key, for |d| <= reach + panel_width.
  const float* distance_bias;
  int64_t reach;
  const int64_t* query_positions;  // With distance_bias.
  const int64_t* key_positions;    // When null, the keys count up from first_key_position.
  int64_t first_key_position;
  /// Whether another block of queries has just read these keys and values.
  bool keys_in_cache;
  float* scratch;  // attention_scratch_floats
};

/// The most keys whose scores exist at one time.
constexpr int64_t kKeyBlock = 96;

/// `head_size` is the larger of a key's and a value's.
constexpr int64_t attention_scratch_floats(int64_t head_size, int64_t panel_width) {
  const int64_t padded = (head_size / panel_width + 1) * panel_width;
  return 2 * padded * panel_width + kKeyBlock * (padded + panel_width);
}

/// output = LayerNorm(the sum of the terms), for one row.
struct RowNorm {
  const float* const* terms;
  int64_t term_count;
  const float* scale;
  const float* shift;  // Null for RMSNorm, which does not centre either.
  float epsilon;
  int64_t width;
  float* output;
};

struct Routines {
  /// The columns of a GEMM's register tile, and so of each panel of packed weights.
  int64_t panel_width;
  void (*multiply_panel)(const PanelProduct&);
  /// The same sums in the same order, for up to kStreamedRows rows and a whole panel from memory. It cannot resume.
  void (*multiply_streamed_panel)(const PanelProduct&);
  void (*attend)(const HeadAttention&);
  void (*normalize)(const RowNorm&);
  void (*activate)(Activation, const float* input, float* output, int64_t count);
  /// sums += weight * row
  void (*add_scaled)(const float* row, float weight, float* sums, int64_t count);
  /// Multiplies a finished product's output by `factors`, whose rows are `stride` apart.
  void (*gate)(const PanelProduct&, const float* factors, int64_t stride);
};

const Routines& routines_for(Isa isa);

}  // namespace burnish::cpu
