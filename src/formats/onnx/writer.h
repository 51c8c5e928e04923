#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace burnish {

struct OnnxWriteOptions {
  /// Written as the model's metadata_props, beside the limits of its inputs.
  std::map<std::string, std::string> metadata;
  /// The version to import of each domain that the graph's origin does not import; 1 for one that is not here.
  std::map<std::string, int64_t> domain_versions;
  /// Weights of more bytes than this, in all, go to the data file. ONNX Runtime maps that file, which is several times
  /// as fast as copying inline weights; but one file is easier to ship, so small models stay whole.
  int64_t max_inline_bytes = int64_t{256} << 20;
  /// The data file's, in place of `<path>_data`.
  std::string data_name;
  /// Where a data file would pass this size, the next weight starts `<path>_data_1`, and so on. Zero is no limit.
  int64_t max_data_file_bytes = 0;
  /// Of a graph with no origin: the opset to write, unless it needs a later one. Zero is Burnish's own.
  int64_t opset = 0;
  /// Sees each piece of a weight before it is written.
  std::function<void(const TensorView& piece)> watch;
  /// Receives a sentence when the opset or IR version of the graph's origin has to be raised.
  std::vector<std::string>* notes = nullptr;
  /// Receives the number of nodes in the file, which an older opset may spell with more or fewer than the graph has.
  int64_t* node_count = nullptr;
};

/// Streams a graph that has none of Burnish's own operators to `path`, with the weights in `<path>_data` when it is
/// large. A graph with an origin keeps its opsets and header. Returns the files written, each of which appears whole or
/// not at all.
std::vector<std::filesystem::path> write_onnx(const Graph& graph, const std::filesystem::path& path,
                                              const OnnxWriteOptions& options = {});

struct OnnxOutput {
  Graph graph;
  std::filesystem::path path;
};

/// Writes several graphs into one folder. Each constant that they share is stored once, in the data file of the first:
/// from the hub, Optimum fetches only the data file that is named after a model which it loads. Returns the models'
/// files in order, and then that one.
std::vector<std::filesystem::path> write_onnx(std::span<const OnnxOutput> outputs,
                                              const OnnxWriteOptions& options = {});

int64_t onnx_size(std::span<const OnnxOutput> outputs, const OnnxWriteOptions& options = {});

/// The bytes that `write_onnx` would write. Reads no weight.
int64_t onnx_size(const Graph& graph, const std::filesystem::path& path, const OnnxWriteOptions& options = {});

}  // namespace burnish
