#include "workflow/verify/venue.h"

#include <algorithm>

#include "base/error.h"
#include "formats/onnx/writer.h"
#include "models/config.h"
#include "models/diffusion/parts.h"
#include "runners/providers.h"

namespace burnish {

namespace fs = std::filesystem;

Venue::Venue(Host& host, Source source, SessionOptions session)
    : host_(host),
      source_(std::move(source)),
      session_(std::move(session)),
      model_(read_model(source_, session_.task)) {
  if (source_.kind != Source::Kind::kCheckpoint) session_.task.clear();
}

void Venue::move_to_target(const VerifyOptions& options) {
  if (source_.kind != Source::Kind::kOnnx) return;
  written_for_ = read_settings_beside(source_of("").path);
  if (!written_for_) return;
  const std::vector<OrtProvider>& named = options.session.providers;
  Device device = find_device(host_, named.empty() ? written_for_->target : named.front().name);
  if (device.target.provider != written_for_->provider) return;
  if (!named.empty() && !device.absence.empty()) {
    if (named.size() > 1) return;  // The user listed a fallback.
    fail("cannot verify '{}' on {}: {}", source_.path, written_for_->provider, device.absence);
  }
  device_ = std::move(device);
  worker_ = {host_.worker_executable(), std::chrono::duration<double>(options.timeout_seconds)};
}

std::vector<std::string> Venue::parts() const {
  std::vector<std::string> names(model_.parts.size());
  std::ranges::transform(model_.parts, names.begin(), &Part::name);
  return names;
}

bool Venue::is_nameless() const { return parts() == std::vector{Part().name}; }

const Part& Venue::part(const std::string& name) const { return model_.part(is_nameless() ? "" : name); }

Source Venue::source_of(const std::string& part) const { return source_of_part(source_, this->part(part).name); }

std::string Venue::describe(const std::string& part) const {
  const fs::path path = source_of(part).path;
  const bool shared = model_.parts.size() > 1 && path == source_.path;
  return shared ? text("the {} of '{}'", this->part(part).name, path) : text("'{}'", path);
}

std::map<std::string, Signature> Venue::diffusion_signatures() const {
  std::map<std::string, Signature> signatures;
  for (const Part& each : model_.parts) {
    if (std::ranges::count(kDiffusionParts, each.name) > 0) signatures[each.name] = signature_of(each.graph);
  }
  if (!is_nameless() || !source_.is_output) return signatures;
  // The ONNX file of a lone UNet does not say what it is.
  const models::Config name = models::Config::read_if_present(source_.folder / "config.json")["_class_name"];
  if (name.is_string() && name.string() == "UNet2DConditionModel") signatures[kUnet] = signature_of(part("").graph);
  return signatures;
}

std::unique_ptr<Runner> Venue::open(const std::string& part) const {
  const Source source = source_of(part);
  if (device_) return start(part, source.path);
  if (source.kind == Source::Kind::kArtifact && !session_.providers.empty()) return open(part, this->part(part).graph);
  SessionOptions options = session_;
  options.part = source.kind == Source::Kind::kOnnx ? "" : this->part(part).name;
  return open_session(host_, source, options).runner;
}

std::unique_ptr<Runner> Venue::open(const std::string& part, const Graph& graph) const {
  if (!device_) return open_graph(host_, graph, session_).runner;
  // The worker has read or mapped the files by the time that they are removed.
  const TemporaryFolder folder;
  write_onnx(graph, folder.path() / kOnnxName);
  return start(part, folder.path() / kOnnxName);
}

std::unique_ptr<Runner> Venue::start(const std::string& part, const fs::path& file) const {
  RunnerSpec spec{.file = file, .engine = {.threads = session_.threads}, .emulate = is_emulated()};
  if (!device_ || spec.emulate) return start_worker(spec, worker_);
  const fs::path written = source_of(part).path;
  const std::optional<StoredSettings> stored = read_settings_beside(written);
  if (!stored) fail("there is no {} beside '{}', as there is for the other parts", kSettingsFile, written);
  OrtProvider provider = device_->provider;  // The device that the user picked wins.
  provider.options.insert(stored->settings.provider_options.begin(), stored->settings.provider_options.end());
  provider.required = true;
  spec.ort = {.library = host_.onnxruntime_library(),
              .providers = with_companion(provider),
              .session_options = stored->settings.session_options,
              .threads = session_.threads};
  return start_worker(spec, worker_);
}

}  // namespace burnish
