#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/temporary_folder.h"
#include "ir/model.h"
#include "workflow/host/host.h"

namespace burnish {

constexpr std::string_view kArtifactName = "model.burnish";
constexpr std::string_view kOnnxName = "model.onnx";

/// What a MODEL argument turned out to be.
struct Source {
  enum class Kind : uint8_t { kCheckpoint, kOnnx, kArtifact };

  Kind kind;
  /// The checkpoint's folder, or the model's file. For a folder that Burnish wrote, the file of its best candidate.
  /// For ONNX files of several parts, the folder that holds them.
  std::filesystem::path path;
  /// Where its config and tokenizer are, if it has any.
  std::filesystem::path folder;
  /// The MODEL was a folder that Burnish wrote, and not a file in one.
  bool is_output = false;
  /// The folder of a PEFT adapter that `read_model` merges into the checkpoint.
  std::filesystem::path adapter;
  /// Holds `folder`, where the adapter changes the config or brings a tokenizer.
  std::shared_ptr<const TemporaryFolder> adapted_files;
};

/// Downloads the model when it is a hub id. Fails with the cause when it is none of the things that a MODEL can be.
Source locate_model(Host& host, const std::string& model, const std::string& revision = "");

/// The key of a model's metadata that holds the `vocabulary_fingerprint` of its checkpoint.
constexpr const char* kVocabularyKey = "vocabulary";

/// Whether an engine file lies beside the tokenizer of some other model.
bool has_foreign_tokenizer(const Source& source);

/// The folder to take a tokenizer from. Fails when that is another model's.
const std::filesystem::path& text_folder(const Source& source);

/// The parts that have an ONNX file where Optimum puts it: a pipeline's in subfolders, an encoder-decoder's side by
/// side.
std::vector<std::string> onnx_parts(const std::filesystem::path& folder);

/// The ONNX file of one part, or else `source` itself. Fails, listing the parts, when there is no such one.
Source source_of_part(const Source& source, const std::string& part);

/// The model as it is stored, over lazy weights, none of which is read.
Model read_model(const Source& source, const std::string& task = "");

}  // namespace burnish
