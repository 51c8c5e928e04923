#pragma once

// Inputs to check and time a model with.
#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "workflow/batch.h"
#include "workflow/host.h"

namespace burnish {

struct Workload {
  Batch inputs;
  /// Of every named dimension of the inputs.
  DimSizes sizes;
};

/// The same arguments always give the same samples.
class Samples {
 public:
  enum class Origin : uint8_t { kUser, kBuiltInText, kRandom };

  /// From the file `data` where one is named; else built-in text, where the model takes tokens, `folder` has a
  /// tokenizer and the host can run it; else random. Fails when the data does not suit the model.
  Samples(Host& host, Signature signature, const std::filesystem::path& folder, const std::filesystem::path& data = {});

  Origin origin() const { return origin_; }
  int64_t size() const { return size_; }
  /// For logs and reports, such as "120 texts from column 'text' of 'reviews.csv'".
  const std::string& description() const { return description_; }

  /// Every sample once and in order, padded, `rows` to a batch; or as many as the model fixes, where it does, with
  /// the last batch filled by repeating.
  std::vector<Batch> batches(int64_t rows) const;

  /// A few small batches for the correctness check: several sizes, and right, left and holed masks where there is an
  /// `attention_mask`. Every row has a real token. They never hold the user's data, so they may be stored.
  std::vector<Batch> probes() const;

  /// One batch to time. A dimension that `sizes` omits has the samples' typical size. Rows keep the samples' own
  /// padding, unless the length is given: then they are full. Fails on a name or a size that the model does not take.
  Workload workload(const DimSizes& sizes = {}) const;

 private:
  void read_arrays(Batch arrays);
  void make_public_tokens(Host& host, const std::filesystem::path& folder);
  /// The samples at `rows`, as one batch.
  Batch batch_of(std::span<const int64_t> rows) const;
  /// `rows` indices, spread evenly over the samples from the shortest to the longest.
  std::vector<int64_t> typical_rows(int64_t rows) const;
  /// Sizes for every dimension: the data's where they cannot be chosen freely, and within the limits.
  DimSizes sizes_for(int64_t rows, int64_t length) const;

  /// With a name for every dimension.
  Signature signature_;
  Origin origin_ = Origin::kRandom;
  std::string description_;
  int64_t size_ = 0;
  TextSettings settings_;
  /// The samples, when they are texts or random tokens.
  std::vector<Tokens> tokens_;
  /// The samples, when they are the user's arrays.
  Batch arrays_;
  /// What probes are made of, when the model takes tokens. Never the user's.
  std::vector<Tokens> public_tokens_;
};

/// The texts as one batch: tokenized by the tokenizer in `folder`, cut to the model's length and padded.
Batch batch_of_texts(Host& host, const Signature& signature, const std::filesystem::path& folder,
                     const std::vector<TextSample>& texts);

}  // namespace burnish
