#pragma once

// The files that `--data` takes.
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/tensor.h"

namespace burnish {

struct TextSample {
  std::string first;
  std::optional<std::string> second;

  friend bool operator==(const TextSample&, const TextSample&) = default;
};

/// What `--data`, `--column` and `--label-column` say. A column is a name in any letter case, or a number from 1.
struct DataSource {
  DataSource() = default;
  DataSource(std::filesystem::path file) : path(std::move(file)) {}

  bool empty() const { return path.empty(); }

  std::filesystem::path path;
  /// The text's, or the two of a pair. With none they are found.
  std::vector<std::string> columns;
  /// Empty finds it by its usual names.
  std::string label_column;
};

/// The right answers, as the file spells them.
struct LabelColumn {
  /// Such as "column 'label'".
  std::string name;
  /// One for each sample, and empty where it has none. Several values are joined by commas.
  std::vector<std::string> cells;
};

/// At least one sample, either as texts or as arrays.
struct DataFile {
  std::vector<TextSample> texts;
  /// Named after a model's inputs. Those of rank one or more have the same number of rows, and a sample in each.
  std::vector<NamedTensor> arrays;
  /// Which part of the file was taken, such as "column 'text'". Empty when there was no choice.
  std::string choice;
  std::optional<LabelColumn> labels;
};

/// What tells the arrays of an .npz file apart.
struct InputNames {
  /// None of these holds labels.
  std::set<std::string> all;
  /// Settings of the whole batch, which may have any number of rows.
  std::set<std::string> rowless;
};

/// Reads .txt, .csv, .tsv, .jsonl, .json or .npz. Fails where it would have to guess which columns hold the text.
DataFile read_data_file(const DataSource& source, const InputNames& inputs = {});

}  // namespace burnish
