#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "pipelines/tokens/rules.h"

namespace burnish {

/// Rows that go through a decoder together, each after the padding that makes it as long as the longest.
class TokenBatch {
 public:
  TokenBatch() = default;
  explicit TokenBatch(std::vector<TokenRow*> rows) : rows_(std::move(rows)) {
    for (const TokenRow* row : rows_) padding_.push_back(-std::ssize(row->ids));
    const int64_t longest = -std::ranges::min(padding_);
    for (int64_t& padding : padding_) padding += longest;
  }

  int64_t size() const { return std::ssize(rows_); }
  TokenRow& operator[](int64_t row) const { return *rows_[row]; }

  /// The columns that the rows which go on have filled. Zero when all have ended.
  int64_t width() const {
    const auto open = std::ranges::find(rows_, Ending::kNone, &TokenRow::ending);
    return open == rows_.end() ? 0 : padding_[open - rows_.begin()] + std::ssize((*open)->ids);
  }

  /// Negative in the padding.
  int64_t position(int64_t row, int64_t column) const { return column - padding_[row]; }

  /// No answer depends on the padding, or on what follows a row's end, so any token will do there.
  int64_t id(int64_t row, int64_t column) const {
    const TokenIds& ids = rows_[row]->ids;
    return ids[std::clamp<int64_t>(position(row, column), 0, std::ssize(ids) - 1)];
  }

 private:
  std::vector<TokenRow*> rows_;
  std::vector<int64_t> padding_;
};

}  // namespace burnish
