#include "workflow/verify/verify.h"

#include <algorithm>

#include "base/error.h"
#include "workflow/sources/adapter.h"
#include "workflow/verify/findings.h"
#include "workflow/verify/folder.h"
#include "workflow/verify/pair.h"

namespace burnish {
namespace {

SessionOptions on_engine(SessionOptions options) {
  options.providers.clear();
  if (options.device.empty()) options.device = "cpu";
  return options;
}

SessionOptions on_onnxruntime(SessionOptions options) {
  options.device.clear();
  if (options.providers.empty()) options.providers = {{"cpu"}};
  return options;
}

// ONNX Runtime runs an ONNX file as it is written, where the engine would first simplify it.
SessionOptions runtime_for(Host& host, const Source& source, const SessionOptions& asked) {
  if (source.kind == Source::Kind::kArtifact || !asked.device.empty()) return on_engine(asked);
  const bool by_default = source.kind == Source::Kind::kOnnx && !host.onnxruntime_library().empty();
  return by_default || !asked.providers.empty() ? on_onnxruntime(asked) : on_engine(asked);
}

void verify_sources(Host& host, const std::vector<Source>& sources, const VerifyOptions& options, Verification& result,
                    Progress& progress) {
  const SessionOptions& asked = options.session;
  const bool alone = sources.size() == 1;
  if (alone && sources.front().is_output) return verify_folder(host, sources.front().folder, options, result, progress);
  // Naming both puts the first model on ONNX Runtime and the second on the engine.
  const bool across = alone || (!asked.device.empty() && !asked.providers.empty());
  if (!std::ranges::all_of(sources, [&](const Source& source) { return has_sound_weights(source, result); })) return;
  Venue expected(host, sources.front(), across ? on_onnxruntime(asked) : runtime_for(host, sources.front(), asked));
  Venue actual(host, sources.back(), across ? on_engine(asked) : runtime_for(host, sources.back(), asked));
  if (across || asked.device.empty()) expected.move_to_target(options);
  if (!across && asked.device.empty()) actual.move_to_target(options);
  verify_pair(host, expected, actual, options, result, progress);
}

}  // namespace

Verification verify(Host& host, const VerifyOptions& options, Progress& progress) {
  if (options.models.size() > 2) fail("verify takes one model or two, not {}", options.models.size());
  std::vector<Source> sources;
  for (const std::string& model : options.models) {
    // A revision is for whichever of them is on the hub.
    const bool local = options.models.size() == 2 && std::filesystem::exists(model);
    SessionOptions asked = options.session;
    if (local) asked.revision.clear();
    asked.adapter.clear();
    // Where both are to run on one runtime, a folder gives its files for that one, whichever was best.
    const bool on_one_runtime = options.models.size() == 2 && asked.device.empty() != asked.providers.empty();
    sources.push_back(on_one_runtime ? locate_for(host, model, asked) : locate_model(host, model, asked.revision));
  }
  // An adapter is for the first that is a checkpoint, so that it can be compared with what was made of the two.
  const auto checkpoint = std::ranges::find(sources, Source::Kind::kCheckpoint, &Source::kind);
  Source& adapted = checkpoint != sources.end() ? *checkpoint : sources.front();
  adapted = with_adapter(host, adapted, options.session.adapter);
  Verification result{.environment = describe_environment(options.session.threads)};
  verify_sources(host, sources, options, result, progress);
  if (std::ranges::count(result.sides, "onnxruntime", &Verification::Side::runtime) > 0) {
    result.environment.onnxruntime_version = onnxruntime_version(host.onnxruntime_library());
  }
  result.warnings = progress.warnings();
  return result;
}

}  // namespace burnish
