#include "workflow/media/preprocessor.h"

namespace burnish {

using models::Config;

Config find_preprocessor(const std::filesystem::path& folder, Medium medium) {
  const Config whole = Config::read_if_present(folder / "processor_config.json");
  const Config section = medium == Medium::kImage ? whole["image_processor"]
                                                  : whole["feature_extractor"].otherwise(whole["audio_processor"]);
  return section.present() ? section : Config::read_if_present(folder / "preprocessor_config.json");
}

Config read_preprocessor(const std::filesystem::path& folder, Medium medium) {
  Config settings = find_preprocessor(folder, medium);
  if (!settings.present()) {
    fail("'{}' has no preprocessor_config.json, which says how to prepare {} for the model", folder,
         medium == Medium::kImage ? "images" : "audio");
  }
  return settings;
}

}  // namespace burnish
