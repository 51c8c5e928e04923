#include "formats/onnx/data_files.h"

#include <algorithm>

#include "base/error.h"
#include "base/folder.h"

namespace burnish::onnx {
namespace {

namespace fs = std::filesystem;

fs::path resolved(const fs::path& path) {
  std::error_code error;
  fs::path real = fs::canonical(path.empty() ? "." : path, error);
  if (error) fail("cannot open '{}': {}", path, error.message());
  return real;
}

bool lies_in(const fs::path& path, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first == folder.end();
}

// In the Hugging Face cache, each file under REPOSITORY/snapshots is a link into REPOSITORY/blobs.
bool is_blob_of_snapshot(const fs::path& file, const fs::path& folder) {
  const fs::path blobs = file.parent_path();
  return blobs.filename() == "blobs" && lies_in(folder, blobs.parent_path() / "snapshots");
}

}  // namespace

bool is_lfs_pointer(const MappedFile& file) { return contents_of(file).starts_with("version https://git-lfs"); }

const std::shared_ptr<const MappedFile>& DataFiles::open(std::string_view location) {
  if (location.empty()) fail("its data is external, but it names no file");
  const fs::path path = folder_ / contained_path(location);
  if (const auto found = files_.find(path); found != files_.end()) return found->second;
  if (!is_file(path)) fail("the data file '{}' is missing", path);
  const fs::path real = resolved(path);
  const fs::path folder = resolved(folder_);
  if (!lies_in(real, folder) && !is_blob_of_snapshot(real, folder)) {
    fail("the data file '{}' is a link that leads outside the model's folder, to '{}'", path, real);
  }
  auto file = std::make_shared<const MappedFile>(path);
  if (is_lfs_pointer(*file)) fail("the data file '{}' is a Git LFS pointer; fetch it with 'git lfs pull'", path);
  paths_.push_back(path);
  return files_[path] = std::move(file);
}

}  // namespace burnish::onnx
