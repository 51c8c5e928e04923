#include "workflow/sources/source.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/folder.h"
#include "base/json.h"
#include "formats/onnx/reader.h"
#include "ir/seq2seq_parts.h"
#include "models/checkpoint.h"
#include "models/diffusion/parts.h"
#include "models/weights.h"
#include "runtime/artifact.h"
#include "workflow/host/hub.h"
#include "workflow/output/output_folder.h"
#include "workflow/sources/adapter.h"
#include "workflow/sources/decoder_files.h"

namespace burnish {
namespace {

namespace fs = std::filesystem;

// Weights with no config.json beside them, as Stable Diffusion's are often shared.
void refuse_single_file(const fs::path& file) {
  if (file.extension() != ".safetensors" && file.extension() != ".ckpt") return;
  if (is_file(file.parent_path() / "config.json")) return;
  fail(
      "'{}' is a single-file checkpoint, which has no config; load it with diffusers' from_single_file, and name the "
      "folder that save_pretrained writes",
      file);
}

Source locate_file(const fs::path& file) {
  fs::path folder = file.has_parent_path() ? file.parent_path() : ".";
  // The hub's repositories keep their ONNX files one folder below the tokenizer.
  const bool in_subfolder = fs::absolute(file).lexically_normal().parent_path().filename() == "onnx";
  if (in_subfolder && !is_file(folder / "config.json") && !is_output_folder(folder)) {
    folder = (folder / "..").lexically_normal();
  }
  if (file.extension() == ".onnx") return {Source::Kind::kOnnx, file, folder};
  if (file.extension() == ".burnish") return {Source::Kind::kArtifact, file, folder};
  refuse_single_file(file);
  fail("'{}' is not an .onnx or .burnish file; for a checkpoint, name its folder", file);
}

// Of an encoder-decoder. The hub's repositories keep them one folder below the tokenizer.
fs::path seq2seq_file(const fs::path& folder, std::string_view part) {
  const bool at_root = is_file(folder / text("{}.onnx", kEncoderPart));
  return (at_root ? folder : folder / "onnx") / text("{}.onnx", part);
}

// Absent unless the folder has a report of Burnish's.
std::optional<Source> locate_best(const fs::path& folder) {
  const fs::path path = folder / "report.json";
  if (!is_file(path)) return std::nullopt;
  const Json report = read_json(path);
  if (!report.contains("format_version") || !report.contains("candidates")) return std::nullopt;
  const auto field = [](const Json& object, const char* key) { return object.contains(key) ? object[key] : Json(); };
  for (const Json& candidate : report["candidates"]) {
    if (field(candidate, "name") != field(report, "best")) continue;
    const bool on_engine = field(candidate, "runtime") == "burnish";
    for (const Json& name : field(candidate, "files")) {
      const fs::path file = folder / contained_path(name.is_string() ? name.get<std::string>() : "");
      if (file.extension() != (on_engine ? ".burnish" : ".onnx")) continue;
      if (!is_file(file)) fail("'{}' is missing, and report.json names it as the best model", file);
      const bool of_a_part =
          file.parent_path() != (folder / "").parent_path() || (!on_engine && file.filename() != kOnnxName);
      if (of_a_part) return Source{Source::Kind::kOnnx, folder, folder, true};
      return Source{on_engine ? Source::Kind::kArtifact : Source::Kind::kOnnx, file, folder, true};
    }
  }
  fail("'{}' names no file as the best model", path);
}

// The one that has the usual name, or else the only one.
std::optional<Source> locate_onnx(const fs::path& folder) {
  std::vector<fs::path> found;
  for (const fs::path& place : {folder, folder / "onnx"}) {
    if (is_file(place / kOnnxName)) return locate_file(place / kOnnxName);
    if (is_file(place / kMergedDecoderFile) && !is_file(place / kEncoderFile))
      return locate_file(place / kMergedDecoderFile);
    std::error_code absent;
    for (const fs::path& file : fs::directory_iterator(place, absent)) {
      if (file.extension() == ".onnx" && is_file(file)) found.push_back(file);
    }
  }
  std::ranges::sort(found);
  if (found.size() > 1) fail("the folder '{}' holds several ONNX files, so name one of them: {}", folder, join(found));
  return found.empty() ? std::nullopt : std::optional(locate_file(found.front()));
}

// Some repositories of pipelines have ONNX files beside their weights.
bool has_diffusers_weights(const fs::path& folder) {
  return !models::find_weights(folder, models::kDiffusersStem).empty() ||
         !models::find_weights(folder / kUnet, models::kDiffusersStem).empty();
}

// PyTorch's files may be of a kind that is not read here, and then an ONNX file beside them serves.
void check_pytorch_weights(const fs::path& folder) {
  if (models::find_weights(folder, models::kTransformersStem).filename().native().contains(".bin")) {
    models::read_weights(folder, models::kTransformersStem);
  }
}

bool has_usable_weights(const fs::path& folder) {
  try {
    check_architecture(folder);
    models::read_weights(folder, models::kTransformersStem);
  } catch (const Error&) {
    return false;
  }
  return true;
}

Source locate_folder(const fs::path& folder) {
  Source checkpoint{Source::Kind::kCheckpoint, folder, folder};
  if (is_file(folder / "model.safetensors") || is_file(folder / "model.safetensors.index.json")) return checkpoint;
  if (has_diffusers_weights(folder) || holds_only_adapter(folder)) return checkpoint;
  if (std::optional<Source> best = locate_best(folder)) return *best;
  const bool is_output = is_output_folder(folder);
  if (is_file(folder / kArtifactName)) return {Source::Kind::kArtifact, folder / kArtifactName, folder, is_output};
  if (is_output && is_file(folder / kOnnxName)) return {Source::Kind::kOnnx, folder / kOnnxName, folder, true};
  if (!onnx_parts(folder).empty()) return {Source::Kind::kOnnx, folder, folder, is_output};
  if (has_usable_weights(folder)) return checkpoint;
  if (std::optional<Source> onnx = locate_onnx(folder)) return *onnx;
  // Building it says what it lacks.
  if (is_file(folder / "config.json") || is_file(folder / "modules.json") || is_file(folder / kPipelineIndex))
    return checkpoint;
  std::error_code absent;
  for (const fs::path& file : fs::directory_iterator(folder, absent)) refuse_single_file(file);
  fail("the folder '{}' holds no model: it has no config.json, {} or {}", folder, kArtifactName, kOnnxName);
}

// An adapter's folder is taken for a checkpoint.
Source locate_named(Host& host, const std::string& model, const std::string& revision) {
  if (model.empty()) fail("the model's name is empty");
  std::error_code error;
  const fs::file_status status = fs::status(model, error);
  if (fs::exists(status)) {
    if (!revision.empty()) fail("only a hub model has revisions, and '{}' is a local path", model);
    return fs::is_directory(status) ? locate_folder(model) : locate_file(model);
  }
  if (status.type() != fs::file_type::not_found) fail("cannot open '{}': {}", model, error.message());
  const auto download = [&](const std::string& wanted, Host::Files files) {
    return download_named(host, model, wanted, files);
  };
  // The settings first, so that nobody waits for gigabytes of a model that is then refused.
  const fs::path folder = download(revision, Host::Files::kSettings);
  try {
    if (!holds_only_adapter(folder)) with_context(text("'{}'", model), [&] { check_architecture(folder); });
    download(folder.filename(), Host::Files::kWeights);
    check_pytorch_weights(folder);
  } catch (const Error&) {
    const fs::path file = download(folder.filename(), Host::Files::kOnnx);
    if (file.empty()) throw;
    return fs::is_directory(file) ? Source{Source::Kind::kOnnx, file, file} : locate_file(file);
  }
  return {Source::Kind::kCheckpoint, folder, folder};
}

}  // namespace

Source locate_model(Host& host, const std::string& model, const std::string& revision) {
  Source source = locate_named(host, model, revision);
  if (source.kind != Source::Kind::kCheckpoint || !holds_only_adapter(source.path)) return source;
  const BaseModel named = base_model_of(source.path);
  const Source base = with_context(text("the base model of the adapter '{}'", model),
                                   [&] { return locate_named(host, named.name, named.revision); });
  return with_adapter(host, base, source.path);
}

std::vector<std::string> onnx_parts(const fs::path& folder) {
  std::vector<std::string> names;
  for (const std::string_view name : kDiffusionParts) {
    if (is_file(folder / name / kOnnxName)) names.emplace_back(name);
  }
  if (!is_file(seq2seq_file(folder, kEncoderPart)) || !is_file(seq2seq_file(folder, kDecoderPart))) return names;
  for (const std::string_view name : kSeq2SeqParts) {
    if (is_file(seq2seq_file(folder, name))) names.emplace_back(name);
  }
  return names;
}

Source source_of_part(const Source& source, const std::string& part) {
  if (source.kind != Source::Kind::kOnnx || !fs::is_directory(source.path)) return source;
  const std::vector<std::string> names = onnx_parts(source.path);
  if (part.empty()) fail("'{}' has several parts, so name one of them: {}", source.path, join(names));
  if (std::ranges::count(names, part) == 0) fail("there is no part '{}'; the parts are: {}", part, join(names));
  if (std::ranges::count(kSeq2SeqParts, part) > 0) {
    return {source.kind, seq2seq_file(source.path, part), source.folder, source.is_output};
  }
  return {source.kind, source.path / part / kOnnxName, source.path / part, source.is_output};
}

Model read_model(const Source& source, const std::string& task) {
  if (source.kind == Source::Kind::kCheckpoint) return build_model(source.path, task, source.adapter);
  if (source.kind == Source::Kind::kArtifact) return read_artifact(source.path).model;
  if (!fs::is_directory(source.path)) return {.parts = {{.graph = read_onnx(source.path).graph}}};
  Model model;
  for (const std::string& name : onnx_parts(source.path)) {
    model.parts.push_back({name, read_onnx(source_of_part(source, name).path).graph});
  }
  return model;
}

bool has_foreign_tokenizer(const Source& source) {
  if (source.kind != Source::Kind::kArtifact || !has_tokenizer(source.folder)) return false;
  const auto metadata = read_artifact(source.path).model.metadata;
  const auto own = metadata.find(kVocabularyKey);
  return own != metadata.end() && own->second != vocabulary_fingerprint(source.folder);
}

const fs::path& text_folder(const Source& source) {
  if (has_foreign_tokenizer(source)) {
    fail("the tokenizer beside '{}' is another model's; compile into a folder, which gets the right one", source.path);
  }
  return source.folder;
}

}  // namespace burnish
