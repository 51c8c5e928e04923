#pragma once

// How a language model's predictions differ from the baseline's. Logits are [B, S, vocabulary], for ids [B, S] and a
// mask [B, past + S]. Padding does not count.
#include <cstdint>
#include <optional>
#include <vector>

#include "base/atomic_file.h"
#include "base/mapped_file.h"
#include "base/temporary_folder.h"
#include "base/tensor.h"

namespace burnish {

/// Sums over positions.
struct NextTokenTally {
  int64_t positions = 0;
  double divergence = 0;
  /// Those at which both models' likeliest token is the same.
  int64_t agreed = 0;
  /// Those at which the text goes on, and minus the logarithm of the probability that each model gave to how it does.
  int64_t continued = 0;
  double surprise_before = 0;
  double surprise_after = 0;

  NextTokenTally& operator+=(const NextTokenTally& other);
};

NextTokenTally tally_next_tokens(const TensorView& ids, const TensorView& mask, const TensorView& expected,
                                 const TensorView& actual);

/// The baseline's logits for many batches, which would not fit in memory. They lie in a temporary file, rounded to 16
/// bits, which adds about 1e-8 to a divergence.
class StoredLogits {
 public:
  StoredLogits();

  /// Not after a `tally`.
  void add(const TensorView& ids, const TensorView& mask, const TensorView& logits);
  /// One for each row of the batch that was added at that place. Fails when `actual` has another shape.
  std::vector<NextTokenTally> tally(size_t batch, const TensorView& actual);

  struct Position {
    /// Among the B * S.
    int64_t index;
    std::optional<int64_t> next_token;
    int64_t best = 0;
    double surprise = 0;
  };

 private:
  struct Entry {
    Extents shape;
    int64_t offset;
    std::vector<Position> positions;
  };

  TemporaryFolder folder_;
  AtomicFile writer_;
  std::optional<MappedFile> reader_;
  std::vector<Entry> entries_;
};

}  // namespace burnish
