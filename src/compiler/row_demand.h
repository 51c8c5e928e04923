#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ir/rewriter.h"

namespace burnish {

/// Some of the rows of a value shaped [batch, sequence, ...].
enum class RowSet : uint8_t {
  kNone,
  kStart,      ///< Position 0 of each sequence, real or not.
  kFirstReal,  ///< The first real token of each sequence.
  kLastReal,
  kKept,  ///< Every real token, and each sequence's start if anything reads that.
  kAll,
};

/// Proves, by walking back from the outputs, which rows of each value they depend on. The proof holds for a mask of
/// zeros and ones with a real token in every sequence.
class RowDemand {
 public:
  /// How a node's output depends on the rows of its inputs.
  enum class Role : uint8_t {
    kOpaque,     ///< On all of them, as far as is known.
    kRowwise,    ///< Each row on the same row of the inputs that have rows.
    kAttention,  ///< Each row on that query, and on the real keys and values.
    kPick,       ///< It is one row of each sequence.
    kPool,       ///< On the real rows.
    kZeroPadding,
  };

  /// `graph` must outlive this.
  RowDemand(const Graph& graph, ValueId mask);

  RowSet needed(ValueId value) const { return needed_[index_of(value)]; }
  /// kOpaque also for a node that must compute all of its rows anyway.
  Role role(const Node& node) const;
  /// Of a node whose role is kPick.
  static RowSet picked_rows(const Node& node);
  /// Whether `input`, of a row-wise node, is one that has rows, rather than a weight or a scalar.
  bool feeds_rows(const Node& node, size_t input) const;
  /// Whether a value is [batch, sequence, ...], or [1, sequence, ...] and so the same for every sequence.
  bool has_rows(ValueId value) const;
  bool reads_start() const { return reads_start_; }

 private:
  bool is_batched(ValueId value) const;
  bool is_rowwise(const Node& node) const;
  bool is_zero_on_padding(ValueId value) const;
  void propagate(const Node& node);
  void need(ValueId value, RowSet rows);

  const Graph& graph_;
  Usage usage_;
  ValueId mask_;
  std::vector<RowSet> needed_;
  bool reads_start_ = false;
};

}  // namespace burnish
