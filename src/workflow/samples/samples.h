#pragma once

// Inputs to check and time a model with.
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "workflow/calls/batch.h"
#include "workflow/host/host.h"

namespace burnish {

class FolderSamples;

struct Workload {
  Batch inputs;
  /// Of every named dimension of the inputs.
  DimSizes sizes;
  /// Of a decoder, timed through a State in place of `inputs`: that prompt, and then a call for each new token.
  std::vector<Batch> steps;
};

Workload in_types_of(const Runner& runner, Workload workload);

/// How to make up inputs for a model that does not say all that it takes.
struct Guess {
  /// Dimensions of different names get different sizes.
  bool distinct = false;
  /// Sizes other than the number of rows are multiples of this, or are all `length` where that is not zero.
  int64_t multiple = 1;
  int64_t length = 0;
  bool one_row = false;
  bool positive = false;
};

/// Whole calls, for a model whose inputs only the steps before it can make.
struct Calls {
  /// Each is a sample.
  std::vector<Batch> samples;
  /// A few small ones, smallest first, of several sizes where the model takes them. They may be stored.
  std::vector<Batch> probes;
  Batch workload;
  /// The samples are fit to judge a lossy precision by.
  bool realistic = false;
  /// Such as "32 calls from 8 built-in prompts".
  std::string description;
};

class MadeUpCalls;

/// The same arguments always give the same samples.
class Samples {
 public:
  enum class Origin : uint8_t { kUser, kBuiltInText, kRandom, kCalls };

  /// From the file or folder `data` where one is named; else built-in text, where the model takes tokens, `folder` has
  /// a tokenizer and the host can run it; else random. Fails when the data does not suit the model. The `graph` of a
  /// model from an ONNX file tells more of its inputs than their signature does.
  Samples(Host& host, const Signature& signature, const std::filesystem::path& folder, const DataSource& data = {},
          const Graph* graph = nullptr);

  Samples(const Signature& signature, Calls calls);

  /// Null unless it was made of them.
  const Calls* calls() const { return calls_ ? &*calls_ : nullptr; }
  void set_guess(const Guess& guess) { guess_ = guess; }
  bool takes_tokens() const { return !calls_ && token_input(signature_) != nullptr; }
  /// Its samples are then prompts, padded on the right, with their positions and empty caches.
  bool of_language_model() const { return context_.has_value(); }
  Origin origin() const { return origin_; }
  /// They are fit to judge a lossy precision by: the user's, or enough built-in text that suits the tokenizer.
  bool realistic() const { return realistic_; }
  int64_t size() const { return size_; }
  /// For logs and reports, such as "120 texts from column 'text' of 'reviews.csv'".
  const std::string& description() const { return description_; }

  /// One for each sample, or none where they are not text.
  const std::vector<TextSample>& texts() const { return texts_; }
  const std::optional<LabelColumn>& labels() const { return labels_; }
  /// One, for a sample that has no tokens.
  int64_t token_count(int64_t sample) const;
  /// The same for samples that give the model the same inputs.
  uint64_t fingerprint(int64_t sample) const;
  /// The rows that every batch must have, if the model or the data fixes that.
  std::optional<int64_t> fixed_rows() const;

  /// Every sample once and in order, padded, `rows` to a batch; or as many as the model fixes, where it does, with
  /// the last batch filled by repeating.
  std::vector<Batch> batches(int64_t rows) const;
  size_t batch_count(int64_t rows) const;
  Batch batch(size_t index, int64_t rows) const;
  /// The samples at `rows`, as one batch.
  Batch batch_of(std::span<const int64_t> rows) const;

  /// A few small batches for the correctness check: several sizes, and right, left and holed masks where there is an
  /// `attention_mask`. Every row has a real token. They never hold the user's data, so they may be stored.
  std::vector<Batch> probes() const;
  size_t probe_count() const;
  Batch probe(size_t index) const;
  /// At least as many as the inputs of any probe have.
  double largest_probe_elements() const;
  /// One row that reaches the last entries of the model's table of positions, where it has one.
  std::optional<Batch> longest_probe() const;

  /// One batch to time. A dimension that `sizes` omits has the samples' typical size. Rows keep the samples' own
  /// padding, unless the length is given: then they are full. Fails on a name or a size that the model does not take.
  Workload workload(const DimSizes& sizes = {}) const;
  Workload workload_of(const Batch& inputs) const { return {inputs, sizes_of(signature_, inputs)}; }

 private:
  void read_folder(Host& host, const std::filesystem::path& folder, const DataSource& data);
  void read_arrays(Batch arrays, const Signature& as_given);
  void make_public_tokens(Host& host, const std::filesystem::path& folder);
  /// False where `data` has whole calls, which are read as any model's are.
  bool read_language(Host& host, const std::filesystem::path& folder, const DataSource& data);
  MadeUpCalls made_up_calls() const;
  /// `rows` indices, spread evenly over the samples from the shortest to the longest.
  std::vector<int64_t> typical_rows(int64_t rows) const;
  /// Sizes for every dimension: the data's where they cannot be chosen freely, and within the limits.
  DimSizes sizes_for(int64_t rows, int64_t length) const;

  /// With a name for every dimension.
  Signature signature_;
  Guess guess_;
  /// Of a made-up sample: its tokens, the side of its picture or the length of its sound.
  int64_t typical_length_ = 0;
  Origin origin_ = Origin::kRandom;
  bool realistic_ = false;
  std::string description_;
  int64_t size_ = 0;
  TextSettings settings_;
  std::vector<TextSample> texts_;
  std::optional<LabelColumn> labels_;
  /// The samples, when they are texts or random tokens.
  std::vector<Tokens> tokens_;
  /// The samples, when they are the user's arrays.
  Batch arrays_;
  /// The samples, when they are the user's images or audio.
  std::shared_ptr<const FolderSamples> files_;
  /// Those of the arrays that every batch gets whole, and those of which each row is a whole input.
  std::set<std::string> rowless_;
  std::set<std::string> stacked_;
  /// What probes are made of, when the model takes tokens. Never the user's.
  std::vector<Tokens> public_tokens_;
  std::optional<Calls> calls_;
  /// Of a language model, in tokens.
  std::optional<int64_t> context_;
};

/// Typical sizes for a call with one row, but for those that are `given`. Fails as `Samples::workload` does.
DimSizes sizes_of_one_sample(const Signature& signature, DimSizes given);

/// The texts as one batch: tokenized by the tokenizer in `folder`, cut to the model's length and padded.
Batch batch_of_texts(Host& host, const Signature& signature, const std::filesystem::path& folder,
                     const std::vector<TextSample>& texts);

}  // namespace burnish
