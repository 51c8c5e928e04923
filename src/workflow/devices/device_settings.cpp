// The file of options that lies beside a model.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/atomic_file.h"
#include "base/error.h"
#include "base/folder.h"
#include "base/json.h"
#include "ir/seq2seq_parts.h"
#include "runners/providers.h"
#include "workflow/devices/device.h"
#include "workflow/sources/source.h"

namespace burnish {
namespace {

constexpr int kFormatVersion = 1;

const Json& field(const Json& object, const char* key) {
  if (!object.is_object() || !object.contains(key)) fail("it has no '{}'", key);
  return object[key];
}

std::string string_at(const Json& object, const char* key) {
  const Json& value = field(object, key);
  if (!value.is_string()) fail("its '{}' is not a string", key);
  return value.get<std::string>();
}

// Whoever edits the file may well write a number or a boolean without quotes.
std::map<std::string, std::string> options_at(const Json& object, const char* key) {
  const Json& entries = field(object, key);
  if (!entries.is_object()) fail("its '{}' is not an object", key);
  std::map<std::string, std::string> options;
  for (const auto& [name, value] : entries.items()) {
    if (value.is_structured() || value.is_null()) fail("its option '{}' is not a string or a number", name);
    options[name] = value.is_string()    ? value.get<std::string>()
                    : value.is_boolean() ? std::to_string(static_cast<int>(value.get<bool>()))
                                         : value.dump();
  }
  return options;
}

StoredSettings settings_in(const Json& json) {
  if (const Json& version = field(json, "format_version"); version != kFormatVersion) {
    fail("its format is {}, and this release reads {}", version.dump(), kFormatVersion);
  }
  StoredSettings stored{string_at(json, "target"),
                        string_at(json, "arch"),
                        string_at(json, "provider"),
                        {options_at(json, "provider_options"), options_at(json, "session_options")}};
  const KnownProvider* known = find_known_provider(stored.provider);
  if (known == nullptr || known != find_known_provider(stored.target)) {
    fail("it names the target '{}' with the provider '{}', and there is no such pair", stored.target, stored.provider);
  }
  stored.target = known->name;
  stored.provider = known->full_name;
  return stored;
}

}  // namespace

void write_settings(const Target& target, std::string_view precision, const std::filesystem::path& file) {
  const RuntimeSettings settings = target.settings(precision);
  const Json json = {{"format_version", kFormatVersion},
                     {"target", target.name},
                     {"arch", target.arch},
                     {"provider", target.provider},
                     {"provider_options", settings.provider_options},
                     {"session_options", settings.session_options}};
  write_file(file, format_json(json) + '\n');
}

std::optional<StoredSettings> read_settings_beside(const std::filesystem::path& model) {
  // Where parts lie side by side, each has its settings in a folder of its name, and the merged decoder has a
  // decoder's.
  const std::string part = model.stem() == kMergedDecoder ? kCachedDecoderPart : model.stem().string();
  const std::filesystem::path folder = model.parent_path() / (std::ranges::count(kSeq2SeqParts, part) > 0 ? part : "");
  const std::filesystem::path file = folder / kSettingsFile;
  // They are for the file that was written with them, renamed or not, and for no other that was put there since.
  const bool is_for_another = model.filename() != kOnnxName && is_file(folder / kOnnxName);
  if (!is_file(file) || is_for_another) return std::nullopt;
  try {
    return settings_in(read_json(file));
  } catch (const Error& error) {
    std::string_view cause = error.what();
    if (const std::string named = text("'{}': ", file); cause.starts_with(named)) cause.remove_prefix(named.size());
    fail("the settings file '{}' is damaged: {}; write the model again with `burnish optimize`", file, cause);
  }
}

}  // namespace burnish
