#include "models/checkpoint_files.h"

#include <algorithm>
#include <array>
#include <set>

#include "base/folder.h"
#include "models/config.h"
#include "models/diffusion/parts.h"
#include "models/layout.h"
#include "models/weights.h"

namespace burnish {
namespace {

namespace fs = std::filesystem;
using namespace models;

constexpr auto kSettingsExtensions = std::to_array<std::string_view>({".json", ".txt", ".model", ".spm", ".jinja"});

void add_files(const fs::path& folder, std::set<fs::path>& files) {
  std::error_code absent;
  for (const fs::path& file : fs::directory_iterator(folder, absent)) {
    if (std::ranges::count(kSettingsExtensions, file.extension().native()) > 0 && is_file(file)) files.insert(file);
  }
  for (const std::string_view stem : {kTransformersStem, kDiffusersStem, kAdapterStem}) {
    const fs::path weights = find_weights(folder, stem);
    if (weights.empty()) continue;
    files.insert(weights);
    if (weights.extension() != ".json") continue;
    for (const auto& [tensor, shard] : Config::read(weights)["weight_map"].members())
      files.insert(folder / contained_path(shard.string()));
  }
}

}  // namespace

std::vector<fs::path> checkpoint_files(const fs::path& folder) {
  std::set<fs::path> files;
  add_files(folder, files);
  if (is_file(folder / kPipelineIndex)) {
    for (const char* part :
         {kTextEncoder, kSecondTextEncoder, kUnet, "vae", "scheduler", "tokenizer", "tokenizer_2", "feature_extractor"})
      add_files(folder / part, files);
  } else if (is_file(folder / "modules.json")) {
    const Layout layout(folder);
    add_files(layout.transformer, files);
    for (const Step& step : layout.steps) add_files(folder / step.subfolder, files);
  }
  return {files.begin(), files.end()};
}

}  // namespace burnish
