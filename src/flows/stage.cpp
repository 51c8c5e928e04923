#include "flows/stage.h"

#include <algorithm>

#include "base/codec.h"
#include "workflow/cache/key.h"

namespace burnish::flows {

namespace fs = std::filesystem;

std::string Stage::fingerprint() const {
  return CacheKey(static_cast<int>(format), is_chain, contents, to_bytes(metadata), attributes.dump()).digest();
}

std::vector<fs::path> Stage::side_files() const {
  std::vector<fs::path> paths;
  std::ranges::transform(attributes[attribute::kSideFiles].strings(), std::back_inserter(paths),
                         [&](const std::string& name) { return folder / name; });
  return paths;
}

std::vector<fs::path> Stage::model_files() const {
  std::vector<fs::path> paths = files;
  for (const fs::path& side : side_files()) std::erase(paths, side);
  return paths;
}

int64_t Stage::model_bytes() const {
  int64_t bytes = 0;
  for (const fs::path& file : model_files()) bytes += static_cast<int64_t>(fs::file_size(file));
  return bytes;
}

fs::path Stage::model_path() const {
  if (components.empty()) return source;
  const auto shares_file = [&](const Component& each) { return each.file == components.front().file; };
  return std::ranges::all_of(components, shares_file) ? components.front().file : folder;
}

std::string Stage::runtime() const {
  return format == Format::kOnnx ? "onnxruntime" : format == Format::kOpenVino ? "openvino" : "burnish";
}

void move_paths(Stage& stage, PathMove move) {
  std::vector<fs::path*> paths = {&stage.source, &stage.adapter, &stage.folder};
  for (Component& each : stage.components) paths.insert(paths.end(), {&each.file, &each.probes, &each.workload});
  for (fs::path& file : stage.files) paths.push_back(&file);
  for (fs::path* path : paths) {
    if (!path->empty()) *path = move(*path);
  }
}

}  // namespace burnish::flows
