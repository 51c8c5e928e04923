#include <algorithm>
#include <cctype>

#include "base/cpu.h"
#include "base/error.h"
#include "runners/ort/session.h"

namespace burnish::ort {
namespace {

constexpr std::string_view kCpuProvider = "CPUExecutionProvider";

std::string short_lowercase_name(std::string name) {
  constexpr std::string_view kSuffix = "executionprovider";
  std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
  if (name.ends_with(kSuffix)) name.resize(name.size() - kSuffix.size());
  return name;
}

std::vector<std::string> available_providers(const Library& ort) {
  char** names = nullptr;
  const int count = ort.get<int>(ort->GetAvailableProviders, &names);
  std::vector<std::string> result(names, names + count);
  ort.check(ort->ReleaseAvailableProviders(names, count));
  return result;
}

void append_provider(const Library& ort, OrtSessionOptions* session, const OrtProvider& provider) {
  std::vector<const char*> keys;
  std::vector<const char*> values;
  for (const auto& [key, value] : provider.options) {
    keys.push_back(key.c_str());
    values.push_back(value.c_str());
  }
  if (provider.name == "CUDAExecutionProvider") {  // The general call refuses it.
    const auto cuda = ort.make(ort->ReleaseCUDAProviderOptions, ort->CreateCUDAProviderOptions);
    ort.check(ort->UpdateCUDAProviderOptions(cuda.get(), keys.data(), values.data(), keys.size()));
    ort.check(ort->SessionOptionsAppendExecutionProvider_CUDA_V2(session, cuda.get()));
  } else {
    ort.check(ort->SessionOptionsAppendExecutionProvider(session, provider.name.c_str(), keys.data(), values.data(),
                                                         keys.size()));
  }
}

}  // namespace

std::vector<OrtProvider> resolve_providers(const Library& ort, std::vector<OrtProvider> providers) {
  if (providers.empty()) return {{std::string(kCpuProvider)}};
  const std::vector<std::string> available = available_providers(ort);
  for (OrtProvider& provider : providers) {
    const auto found = std::ranges::find(available, short_lowercase_name(provider.name), short_lowercase_name);
    if (found == available.end()) {
      fail("this build of ONNX Runtime {} has no provider '{}'; it has: {}", ort.version(), provider.name,
           join(available));
    }
    provider.name = *found;
  }
  return providers;
}

Owned<OrtSessionOptions> session_options(const Library& ort, const OrtOptions& options) {
  if (options.threads < 0) fail("threads must be at least 1, got {}", options.threads);
  auto session = ort.make(ort->ReleaseSessionOptions, ort->CreateSessionOptions);
  ort.check(ort->SetIntraOpNumThreads(session.get(), options.threads == 0 ? available_cores() : options.threads));
  if (options.for_checking) {
    // Packing copies every weight, and only many runs repay it. The graph is optimized as it will be for users.
    ort.check(ort->AddSessionConfigEntry(session.get(), "session.disable_prepacking", "1"));
    ort.check(ort->AddSessionConfigEntry(session.get(), "session.force_spinning_stop", "1"));
    ort.check(ort->DisableCpuMemArena(session.get()));
    ort.check(ort->DisableMemPattern(session.get()));
  }
  for (const OrtProvider& provider : options.providers) {
    if (provider.name == kCpuProvider) break;  // It is always there, and leaves no node to those after it.
    with_context(text("cannot use {}", provider.name), [&] { append_provider(ort, session.get(), provider); });
  }
  return session;
}

}  // namespace burnish::ort
