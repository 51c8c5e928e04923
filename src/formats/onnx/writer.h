#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace burnish {

struct OnnxWriteOptions {
  /// Written as the model's metadata_props.
  std::map<std::string, std::string> metadata;
};

/// Streams a graph that has no large operators to `path`, with the weights in `<path>_data` when it is large. Returns
/// the files written, each of which appears whole or not at all.
std::vector<std::filesystem::path> write_onnx(const Graph& graph, const std::filesystem::path& path,
                                              const OnnxWriteOptions& options = {});

}  // namespace burnish
