#include "fuzz/targets.h"

#include <cstring>
#include <fstream>

#include "base/hash.h"
#include "base/temporary_folder.h"
#include "flows/configs/config_text.h"
#include "flows/configs/reader.h"
#include "formats/npz.h"
#include "formats/onnx/reader.h"
#include "formats/onnx/writer.h"
#include "formats/pytorch.h"
#include "formats/safetensors.h"
#include "formats/sentence_piece.h"
#include "formats/zip.h"
#include "measure/dialogue_file.h"
#include "passes/simplify.h"
#include "runtime/artifact.h"
#include "runtime/artifact_layout.h"

namespace burnish::fuzz {
namespace {

namespace fs = std::filesystem;

fs::path scratch(std::string_view name) {
  static const TemporaryFolder kFolder;
  return kFolder.path() / name;
}

fs::path saved(std::string_view bytes, std::string_view name) {
  std::ofstream(scratch(name), std::ios::binary) << bytes;
  return scratch(name);
}

// A few bytes may describe a large tensor, as a sparse or a broadcast one, and that is no fault.
void read_elements(const ConstantPtr& constant) {
  if (!constant || constant->size_bytes() > 1 << 20) return;
  const Tensor tensor = constant->materialize();
  hash_bytes({tensor.bytes(), static_cast<size_t>(tensor.size_bytes())});
}

void read_elements(const NamedConstants& constants) {
  for (const auto& [name, constant] : constants) read_elements(constant);
}

void read_elements(const Graph& graph) {
  for (const Value& value : graph.values) {
    read_elements(value.constant);
    read_elements(value.preset);
  }
}

void onnx(std::string_view bytes) { read_elements(read_onnx(saved(bytes, "model.onnx")).graph); }

void simplified_onnx(std::string_view bytes) {
  const Graph graph = simplify(read_onnx(saved(bytes, "model.onnx")).graph);
  onnx_size(graph, scratch("simplified.onnx"));
  read_elements(graph);
}

void safetensors(std::string_view bytes) { read_elements(read_safetensors(saved(bytes, "model.safetensors"))); }

void pytorch(std::string_view bytes) { read_elements(read_pytorch(saved(bytes, "pytorch_model.bin"))); }

// Inside a sound archive, since a change to a whole one seldom gets past its sizes and checksums.
void pickle(std::string_view bytes) {
  ZipWriter zip(scratch("pytorch_model.bin"));
  const auto add = [&](const std::string& name, std::string_view contents) {
    const std::span<const std::byte> piece = std::as_bytes(std::span(contents));
    zip.add("archive/" + name, {&piece, 1});
  };
  add("data.pkl", bytes);
  for (const std::string storage : {"0", "1", "2"}) add("data/" + storage, std::string(96, '\1'));
  zip.commit();
  read_elements(read_pytorch(scratch("pytorch_model.bin")));
}

void npz(std::string_view bytes) { read_data_file(saved(bytes, "rows.npz")); }

void npy(std::string_view bytes) { read_elements(Constant::of(read_npy(saved(bytes, "array.npy")))); }

void sentence_piece(std::string_view bytes) { read_sentence_piece(saved(bytes, "spiece.model")); }

// The manifest's size and checksum are made right, for the same reason.
void artifact(std::string_view bytes) {
  std::string file(bytes);
  artifact_layout::Trailer trailer;
  if (const int64_t end = std::ssize(file) - int64_t{sizeof(trailer)}; end > 0) {
    std::memcpy(&trailer, &file[end], sizeof(trailer));
    if (trailer.manifest_offset >= 0 && trailer.manifest_offset <= end) {
      trailer.manifest_size = end - trailer.manifest_offset;
      trailer.manifest_checksum = hash_text(bytes.substr(trailer.manifest_offset, trailer.manifest_size));
      std::memcpy(&file[end], &trailer, sizeof(trailer));
    }
  }
  const fs::path path = saved(file, "model.burnish");
  for (const Part& part : read_artifact(path).model.parts) read_elements(part.graph);
  check_artifact_weights(path);
}

void data(std::string_view bytes) {
  for (const std::string_view name : {"rows.txt", "rows.csv", "rows.tsv", "rows.jsonl", "rows.json"}) {
    try {
      const fs::path path = saved(bytes, name);
      if (!read_dialogue_file(path)) read_data_file(path);
    } catch (const Error&) {
      continue;
    }
  }
}

void config(std::string_view bytes) { flows::read_workflow(flows::parse_lenient_json(bytes)); }

}  // namespace

const std::map<std::string_view, Target>& targets() {
  static const std::map<std::string_view, Target> kTargets = {{"onnx", onnx},
                                                              {"simplified-onnx", simplified_onnx},
                                                              {"safetensors", safetensors},
                                                              {"pytorch", pytorch},
                                                              {"pickle", pickle},
                                                              {"npz", npz},
                                                              {"npy", npy},
                                                              {"sentence-piece", sentence_piece},
                                                              {"artifact", artifact},
                                                              {"data", data},
                                                              {"config", config}};
  return kTargets;
}

}  // namespace burnish::fuzz
