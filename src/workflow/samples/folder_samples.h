#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "workflow/calls/batch.h"

namespace burnish {

/// A folder of images or audio as a model's samples.
class FolderSamples {
 public:
  /// Prepares the files by the settings in `model_folder`. Fails when the model takes neither, or a file is unusable.
  FolderSamples(Host& host, Signature signature, const std::filesystem::path& model_folder, const DataSource& data);

  /// Each is one row of the model's input.
  const std::vector<Tensor>& rows() const { return rows_; }
  bool sizes_differ() const;
  /// Such as "256 of the 5000 images in 'photos'".
  const std::string& description() const { return description_; }
  /// The subfolders that the files are in, where there are several.
  const std::optional<LabelColumn>& labels() const { return labels_; }

  Batch batch_of(std::span<const int64_t> samples) const;

 private:
  void add_captions(Host& host, const std::filesystem::path& model_folder);

  Signature signature_;
  std::vector<Tensor> rows_;
  std::string description_;
  std::optional<LabelColumn> labels_;
  /// What a model that compares images with texts gets beside every batch.
  Batch captions_;
};

}  // namespace burnish
