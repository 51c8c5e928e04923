// Choosing the file and the runtime for a MODEL.
#include "base/error.h"
#include "base/folder.h"
#include "formats/onnx/writer.h"
#include "measure/weights.h"
#include "models/checkpoint.h"
#include "runners/engine_runner.h"
#include "targets/lower.h"
#include "workflow/source.h"

namespace burnish {
namespace {

constexpr std::string_view kPoolingPart = "pooling";

Model build_sound_model(const Source& source, const SessionOptions& options) {
  Model model = build_model(source.path, options.task);
  check_weights_finite(model.part(options.part).graph, [](double) {});
  return model;
}

std::unique_ptr<Runner> open_pooling(const Source& source, const SessionOptions& options) {
  if (!options.providers.empty()) fail("the part '{}' runs on the engine only", kPoolingPart);
  return open_engine(Model{.parts = {build_pooling(source.folder)}}, {.threads = options.threads});
}

// A folder may hold the model for the runtime that was asked for beside its best one.
void choose_file(Source& source, const SessionOptions& options) {
  if (source.kind == Source::Kind::kOnnx && !options.device.empty() && is_file(source.folder / kArtifactName)) {
    source = {Source::Kind::kArtifact, source.folder / kArtifactName, source.folder};
  }
  if (source.kind == Source::Kind::kArtifact && !options.providers.empty() && is_file(source.folder / kOnnxName)) {
    source = {Source::Kind::kOnnx, source.folder / kOnnxName, source.folder};
  }
}

std::unique_ptr<Runner> open_on_engine(const Source& source, const SessionOptions& options) {
  const EngineOptions engine{.threads = options.threads, .part = options.part};
  if (source.kind == Source::Kind::kOnnx) {
    fail("the engine cannot read ONNX graphs yet; name no device to run '{}' on ONNX Runtime", source.path);
  }
  if (source.kind == Source::Kind::kArtifact) return open_engine(source.path, engine);
  return open_engine(build_sound_model(source, options), engine);
}

Session open_on_onnxruntime(Host& host, const Source& source, const SessionOptions& options) {
  if (source.kind == Source::Kind::kArtifact) fail("ONNX Runtime's providers cannot run '{}'", source.path);
  const OrtOptions ort{.library = host.onnxruntime_library(),
                       .providers = options.providers,
                       .threads = options.threads,
                       .profiling = options.profiling};
  if (ort.library.empty()) {
    fail(
        "'{}' needs ONNX Runtime, which was not found: install Burnish with its `cpu` extra, or set "
        "BURNISH_ORT_LIBRARY",
        source.path);
  }
  if (source.kind == Source::Kind::kOnnx) {
    if (!options.part.empty() && options.part != Part().name) fail("'{}' has no part '{}'", source.path, options.part);
    return {source, open_onnxruntime(source.path, ort)};
  }
  // ONNX Runtime has read or mapped the files by the time that they are removed.
  auto folder = std::make_unique<TemporaryFolder>();
  const Model model = build_sound_model(source, options);
  write_onnx(lower_to_plain_onnx(model.part(options.part).graph), folder->path() / kOnnxName);
  return {source, open_onnxruntime(folder->path() / kOnnxName, ort), options.profiling ? std::move(folder) : nullptr};
}

}  // namespace

Session open_session(Host& host, const std::string& model, const SessionOptions& options) {
  if (!options.device.empty() && !options.providers.empty()) {
    fail("a device asks for the engine and a provider for ONNX Runtime, so name only one of them");
  }
  if (!options.device.empty() && options.device != "cpu") {
    fail("the engine has no device '{}'; its devices are: cpu", options.device);
  }
  if (options.threads < 0) fail("the number of threads cannot be {}", options.threads);

  Source source = locate_model(host, model, options.revision);
  if (source.kind != Source::Kind::kCheckpoint && !options.task.empty() && options.task != "auto") {
    fail("a task can be chosen only for a checkpoint, and '{}' is already built", source.path);
  }
  if (options.part == kPoolingPart) return {source, open_pooling(source, options)};
  if (source.path != model) choose_file(source, options);
  const bool on_engine = options.providers.empty() && (source.kind != Source::Kind::kOnnx || !options.device.empty());
  return on_engine ? Session{source, open_on_engine(source, options)} : open_on_onnxruntime(host, source, options);
}

}  // namespace burnish
