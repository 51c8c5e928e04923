#include "workflow/sessions/provider_session.h"

#include <algorithm>

#include "base/error.h"
#include "formats/onnx/reader.h"
#include "runners/provider_runner.h"
#include "runners/providers.h"
#include "workflow/sessions/wrong_provider.h"
#include "workflow/sources/stored_precision.h"

namespace burnish {
namespace {

std::string precision_of_file(const std::filesystem::path& file) {
  try {
    return precision_of(read_onnx(file).graph);
  } catch (const Error&) {
    return "fp32";  // Whether the file opens is for ONNX Runtime to say.
  }
}

void add_settings(OrtOptions& ort, const std::filesystem::path& file, const std::optional<StoredSettings>& stored) {
  for (OrtProvider& provider : ort.providers) {
    provider = spell_provider(provider, ort.library);
    const KnownProvider* known = find_known_provider(provider.name);
    if (known == nullptr || provider.name == kCpuProvider || !why_missing(provider.name, ort.library).empty()) continue;
    RuntimeSettings settings = stored && stored->provider == provider.name
                                   ? stored->settings
                                   : find_target(known->name).settings(precision_of_file(file));
    provider.options.merge(settings.provider_options);
    ort.session_options.merge(settings.session_options);
  }
}

Session open_with(const Source& source, OrtOptions ort, const std::optional<StoredSettings>& stored) {
  if (stored && ort.providers.size() == 1) {
    const OrtProvider only = spell_provider(ort.providers.front(), ort.library);
    if (only.name == stored->provider) ort.providers = with_companion(only);
  }
  add_settings(ort, source.path, stored);
  const auto explain = [file = source.path, stored](const std::string& provider, const std::string& message) {
    return explain_failure(file, stored, provider, message);
  };
  std::unique_ptr<ProviderRunner> runner = open_on_providers(source.path, ort, explain);
  refuse_wrong_answers(source.path, stored, runner->device());
  std::string warning = join(runner->warnings(), "; ");
  return {source, std::move(runner), nullptr, std::move(warning)};
}

}  // namespace

Session open_file_on_providers(const Source& source, OrtOptions ort) {
  const std::optional<StoredSettings> stored = read_settings_beside(source.path);
  if (!stored || !ort.providers.empty()) return open_with(source, std::move(ort), stored);
  try {
    if (const std::string missing = why_missing(stored->provider, ort.library); !missing.empty()) throw Error(missing);
    ort.providers = {{stored->provider}};
    return open_with(source, std::move(ort), stored);
  } catch (const Error& error) {
    fail("'{}' was written for the target {}, and {}. {}", source.path, stored->target, error.what(), kEngineAdvice);
  }
}

}  // namespace burnish
