#include "workflow/sources/decoder_files.h"

#include <algorithm>

#include "base/error.h"
#include "formats/onnx/reader.h"
#include "passes/merge_decoders.h"
#include "passes/share_weights.h"

namespace burnish {

std::vector<OnnxOutput> with_shared_weights(std::vector<OnnxOutput> outputs, bool merge) {
  const auto find = [&](std::string_view name) {
    return std::ranges::find_if(outputs, [&](const OnnxOutput& output) { return output.path.filename() == name; });
  };
  std::vector<Graph*> graphs;
  graphs.reserve(outputs.size());
  for (OnnxOutput& output : outputs) graphs.push_back(&output.graph);
  share_equal_weights(graphs);
  const auto decoder = find(kDecoderFile);
  const auto with_past = find(kDecoderWithPastFile);
  if (merge && decoder != outputs.end() && with_past != outputs.end()) {
    Graph merged =
        with_context("cannot merge the decoders", [&] { return merge_decoders(decoder->graph, with_past->graph); });
    outputs.push_back({std::move(merged), decoder->path.parent_path() / kMergedDecoderFile});
  }
  for (const std::string_view name : {kDecoderFile, kMergedDecoderFile, kEncoderFile}) {
    if (const auto output = find(name); output != outputs.end()) std::rotate(outputs.begin(), output, output + 1);
  }
  return outputs;
}

std::vector<std::filesystem::path> rewrite_with_shared_weights(std::span<const std::filesystem::path> files,
                                                               const std::filesystem::path& folder,
                                                               const OnnxWriteOptions& options) {
  std::vector<OnnxOutput> outputs;
  for (const std::filesystem::path& file : files) outputs.push_back({read_onnx(file).graph, folder / file.filename()});
  return write_onnx(with_shared_weights(std::move(outputs)), options);
}

}  // namespace burnish
