#pragma once

// Inputs to check and time a model with.
#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "ir/signature.h"
#include "workflow/host.h"

namespace burnish {

/// The inputs of one call, in the signature's order.
using Batch = std::vector<NamedTensor>;
/// Sizes by the name of their dimension.
using DimSizes = std::map<std::string, int64_t>;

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
  int64_t size() const { return std::ssize(samples_); }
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
  Signature signature_;
  Origin origin_ = Origin::kRandom;
  std::string description_;
  int64_t pad_id_ = 0;
  /// Each is a batch of one unpadded row.
  std::vector<Batch> samples_;
  /// What probes are made of: `samples_`, unless those are the user's.
  std::vector<Batch> public_samples_;
};

/// The texts as one batch: tokenized by the tokenizer in `folder`, cut to the model's length and padded.
Batch batch_of_texts(Host& host, const Signature& signature, const std::filesystem::path& folder,
                     const std::vector<TextSample>& texts);

}  // namespace burnish
