#include "runners/ort/library.h"

#include <map>
#include <mutex>

#include "base/error.h"
#include "base/process.h"
#include "base/shared_library.h"

namespace burnish::ort {
namespace {

constexpr int kApiVersion = 20;

// Whatever matters also comes back as a status.
void discard_log(void*, OrtLoggingLevel, const char*, const char*, const char*, const char*) {}

}  // namespace

const Library& Library::load(const std::filesystem::path& path) {
  if (path.empty()) fail("ONNX Runtime is not installed: install Burnish's 'cpu' extra, or set BURNISH_ORT_LIBRARY");
  static std::mutex mutex;
  static auto& loaded = *new std::map<std::filesystem::path, Library>();  // Sessions may outlive static destructors.
  const std::scoped_lock lock(mutex);
  if (!loaded.contains(path)) loaded.emplace(path, Library(path));
  return loaded.at(path);
}

Library::Library(const std::filesystem::path& path) {
  // DisableTelemetryEvents alone comes too late: creating the environment already starts the uploader.
  set_environment_default("ORT_DISABLE_TELEMETRY", "1");
  const OrtApiBase* base = SharedLibrary(path).function<const OrtApiBase*()>("OrtGetApiBase")();
  version_ = base->GetVersionString();
  api_ = base->GetApi(kApiVersion);
  if (api_ == nullptr) fail("ONNX Runtime {} is too old: Burnish needs 1.{} or later", version_, kApiVersion);
  environment_ =
      get<OrtEnv*>(api_->CreateEnvWithCustomLogger, discard_log, nullptr, ORT_LOGGING_LEVEL_FATAL, "burnish");
  check(api_->DisableTelemetryEvents(environment_));
  allocator_ = get<OrtAllocator*>(api_->GetAllocatorWithDefaultOptions);
}

void Library::check(OrtStatus* status) const {
  if (status == nullptr) return;
  const Owned<OrtStatus> owned(status, api_->ReleaseStatus);
  std::string message = api_->GetErrorMessage(status);
  message.erase(message.find_last_not_of(" \n") + 1);
  fail("ONNX Runtime: {}", message);
}

std::string Library::take_text(char* allocated) const {
  std::string copy = allocated == nullptr ? "" : allocated;
  allocator_->Free(allocator_, allocated);
  return copy;
}

}  // namespace burnish::ort
