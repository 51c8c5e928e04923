#include "workflow/sessions/session.h"

#include "base/error.h"
#include "base/folder.h"
#include "formats/onnx/writer.h"
#include "measure/weights.h"
#include "models/checkpoint.h"
#include "runners/engine_runner.h"
#include "runners/providers.h"
#include "targets/lower.h"
#include "workflow/devices/device.h"
#include "workflow/output/output_folder.h"
#include "workflow/sessions/provider_session.h"
#include "workflow/sources/adapter.h"
#include "workflow/sources/obstacles.h"

namespace burnish {
namespace {

constexpr std::string_view kPoolingPart = "pooling";

EngineOptions engine_options(const SessionOptions& options) {
  return {.threads = options.threads, .part = options.part, .device = options.device};
}

Session on_engine(const Source& source, std::unique_ptr<Runner> engine) {
  std::string warning = engine_warning(*engine);
  return {.source = source, .runner = std::move(engine), .warning = std::move(warning)};
}

Model build_sound_model(const Source& source, const SessionOptions& options) {
  Model model = read_model(source, options.task);
  if (options.part.empty()) check_has_one_part(model, source.path);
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
  if (source.kind == Source::Kind::kArtifact && !options.providers.empty() && !onnx_parts(source.folder).empty()) {
    source = {Source::Kind::kOnnx, source.folder, source.folder};
  }
}

OrtOptions onnxruntime_options(Host& host, const SessionOptions& options) {
  return {.library = host.onnxruntime_library(),
          .providers = options.providers,
          .threads = options.threads,
          .profiling = options.profiling};
}

void check_installed(const OrtOptions& ort, const std::string& model) {
  if (!ort.library.empty()) return;
  const KnownProvider* wanted = ort.providers.empty() ? nullptr : find_known_provider(ort.providers.front().name);
  if (wanted != nullptr && wanted->full_name != kCpuProvider) {
    fail("{} needs ONNX Runtime with {}, which was not found: {}", model, wanted->full_name, wanted->advice);
  }
  fail("{} needs ONNX Runtime, which was not found: install Burnish with its `cpu` extra, or set BURNISH_ORT_LIBRARY",
       model);
}

Session open_as_plain_onnx(const Graph& graph, const OrtOptions& ort) {
  // ONNX Runtime has read or mapped the files by the time that they are removed.
  auto folder = std::make_unique<TemporaryFolder>();
  write_onnx(lower_to_plain_onnx(graph), folder->path() / kOnnxName);
  Session session = open_file_on_providers({Source::Kind::kOnnx, folder->path() / kOnnxName}, ort);
  session.source = {};
  session.scratch = ort.profiling ? std::move(folder) : nullptr;
  return session;
}

Session open_on_onnxruntime(Host& host, const Source& source, const SessionOptions& options) {
  if (source.kind == Source::Kind::kArtifact) fail("ONNX Runtime's providers cannot run '{}'", source.path);
  const OrtOptions ort = onnxruntime_options(host, options);
  const bool is_onnx = source.kind == Source::Kind::kOnnx;
  // What a file for a device lacks is that device's provider.
  if (!is_onnx || !ort.providers.empty() || !read_settings_beside(source.path)) {
    check_installed(ort, text("'{}'", source.path));
  }
  if (is_onnx) return open_file_on_providers(source, ort);
  Session session = open_as_plain_onnx(build_sound_model(source, options).part(options.part).graph, ort);
  session.source = source;
  return session;
}

// Unless the engine was asked for by name, ONNX Runtime takes what it cannot run.
Session open_onnx_on_engine(Host& host, const Source& source, const SessionOptions& options) {
  const Model model = read_model(source);
  std::string obstacle = engine_obstacle(model.parts.front().graph);
  try {
    if (obstacle.empty()) return on_engine(source, open_engine(model, engine_options(options)));
  } catch (const Error& error) {
    obstacle = text("the engine cannot compile it: {}", error.what());
  }
  if (!options.device.empty()) fail("cannot run '{}' on the device {}: {}", source.path, options.device, obstacle);
  Session session = with_context(obstacle, [&] { return open_on_onnxruntime(host, source, options); });
  session.warning = text("'{}' runs on ONNX Runtime, because {}", source.path, obstacle);
  return session;
}

void check_options(const SessionOptions& options) {
  if (!options.device.empty() && !options.providers.empty()) {
    fail("a device asks for the engine and a provider for ONNX Runtime, so name only one of them");
  }
  gpu::parse_device(options.device);
  if (options.threads < 0) fail("the number of threads cannot be {}", options.threads);
}

}  // namespace

Source locate_for(Host& host, const std::string& model, const SessionOptions& options) {
  Source source = with_adapter(host, locate_model(host, model, options.revision), options.adapter);
  if (!is_file(model)) choose_file(source, options);
  return source;
}

Session open_session(Host& host, const std::string& model, const SessionOptions& options) {
  check_options(options);
  return open_session(host, locate_for(host, model, options), options);
}

Session open_session(Host& host, const Source& source, const SessionOptions& options) {
  check_options(options);
  if (source.kind != Source::Kind::kCheckpoint && !options.task.empty() && options.task != "auto") {
    fail("a task can be chosen only for a checkpoint, and '{}' is already built", source.path);
  }
  if (options.part == kPoolingPart) return {source, open_pooling(source, options)};
  const bool is_onnx = source.kind == Source::Kind::kOnnx;
  if (is_onnx && !is_file(source.path)) {
    SessionOptions of_part = options;
    of_part.part.clear();
    return open_session(host, source_of_part(source, options.part), of_part);
  }
  if (is_onnx && !options.part.empty() && options.part != Part().name) {
    fail("'{}' has no part '{}'", source.path, options.part);
  }
  // The ONNX file of a folder that Burnish wrote was checked and chosen for ONNX Runtime.
  const auto is_for_onnxruntime = [&] {
    const bool named = source.path.filename() == kOnnxName && is_output_folder(source.folder);
    return source.is_output || read_settings_beside(source.path) || (named && !host.onnxruntime_library().empty());
  };
  if (!options.providers.empty() || (is_onnx && options.device.empty() && is_for_onnxruntime())) {
    return open_on_onnxruntime(host, source, options);
  }
  if (is_onnx) return open_onnx_on_engine(host, source, options);
  if (source.kind == Source::Kind::kArtifact)
    return on_engine(source, open_engine(source.path, engine_options(options)));
  return on_engine(source, open_engine(build_sound_model(source, options), engine_options(options)));
}

Session open_graph(Host& host, const Graph& graph, const SessionOptions& options) {
  if (options.providers.empty())
    return {{},
            open_engine(Model{.parts = {{.graph = graph}}}, {.threads = options.threads, .device = options.device})};
  const OrtOptions ort = onnxruntime_options(host, options);
  check_installed(ort, "a provider");
  return open_as_plain_onnx(graph, ort);
}

}  // namespace burnish
