#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace burnish {

struct OnnxFile {
  /// It has an origin, and its weights are views of the mapped files.
  Graph graph;
  /// The model's own file, and then each data file that it names.
  std::vector<std::filesystem::path> files;
  /// What a user should know of how it was read.
  std::vector<std::string> notes;
  /// The nodes that the file lists, those of subgraphs too, as in "Conv" or "com.example.Op".
  std::map<std::string, int64_t> operator_counts;
};

/// Reads no weight. Each operator that Burnish knows is brought to its one form, and any other is carried as it is.
OnnxFile read_onnx(const std::filesystem::path& path);

}  // namespace burnish
