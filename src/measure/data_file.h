#pragma once

// The files that `--data` takes.
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/tensor.h"

namespace burnish {

struct TextSample {
  std::string first;
  std::optional<std::string> second;

  friend bool operator==(const TextSample&, const TextSample&) = default;
};

/// At least one sample, either as texts or as arrays.
struct DataFile {
  std::vector<TextSample> texts;
  /// Named after a model's inputs. Those of rank one or more have the same number of rows, and a sample in each.
  std::vector<NamedTensor> arrays;
  /// Which part of the file was taken, such as "column 'text'". Empty when there was no choice.
  std::string choice;
};

/// Reads .txt, .csv, .tsv, .jsonl or .npz. Fails where it would have to guess which columns hold the text. The
/// arrays named in `rowless` are settings of the whole batch, and may have any number of rows.
DataFile read_data_file(const std::filesystem::path& path, const std::set<std::string>& rowless = {});

}  // namespace burnish
