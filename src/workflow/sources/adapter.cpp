#include "workflow/sources/adapter.h"

#include "base/atomic_file.h"
#include "base/error.h"
#include "base/folder.h"
#include "models/adapter/adapter.h"
#include "models/config.h"
#include "models/diffusion/pipeline.h"
#include "workflow/host/hub.h"

namespace burnish {
namespace {

namespace fs = std::filesystem;

fs::path locate_adapter(Host& host, const std::string& name) {
  std::error_code absent;
  if (is_file(name)) fail("the adapter '{}' is a file; name its folder", name);
  const bool is_local = fs::is_directory(name, absent);
  fs::path folder = is_local ? fs::path(name) : download_named(host, name, "", Host::Files::kSettings);
  models::check_adapter(folder);
  if (!is_local) download_named(host, name, folder.filename(), Host::Files::kWeights);
  return folder;
}

std::shared_ptr<const TemporaryFolder> gathered(const std::vector<SideFile>& files) {
  auto folder = std::make_shared<const TemporaryFolder>();
  for (const SideFile& file : files) {
    const fs::path place = folder->path() / file.name;
    fs::create_directories(place.parent_path());
    if (file.source.empty()) {
      write_file(place, file.contents);
    } else {
      fs::create_symlink(fs::absolute(file.source), place);
    }
  }
  return folder;
}

}  // namespace

Source with_adapter(Host& host, Source source, const std::string& adapter) {
  if (adapter.empty()) return source;
  if (source.kind != Source::Kind::kCheckpoint) {
    fail("an adapter can be merged only into a checkpoint, and '{}' is already built", source.path);
  }
  if (models::is_diffusers_folder(source.path)) fail("adapters of diffusion models are not supported");
  if (!source.adapter.empty() || holds_only_adapter(source.path)) {
    fail("the model for the adapter '{}' is an adapter too; name a base model", adapter);
  }
  source.adapter = locate_adapter(host, adapter);
  if (const std::vector<SideFile> files = models::adapted_side_files(source.path, source.adapter); !files.empty()) {
    source.adapted_files = gathered(files);
    source.folder = source.adapted_files->path();
  }
  return source;
}

bool holds_only_adapter(const fs::path& folder) {
  return is_file(folder / models::kAdapterConfig) && models::find_weights(folder, models::kTransformersStem).empty();
}

BaseModel base_model_of(const fs::path& adapter) {
  models::check_adapter(adapter);
  const auto settings = models::Config::read(adapter / models::kAdapterConfig);
  if (!settings["base_model_name_or_path"].truthy()) {
    fail("the PEFT adapter '{}' names no base model; give that as the model, and this as --adapter", adapter);
  }
  return {settings["base_model_name_or_path"].string(), settings["revision"].string("")};
}

}  // namespace burnish
