#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string_view>
#include <vector>

#include "base/mapped_file.h"

namespace burnish::onnx {

inline std::string_view contents_of(const MappedFile& file) {
  return {reinterpret_cast<const char*>(file.bytes().data()), file.bytes().size()};
}

bool is_lfs_pointer(const MappedFile& file);

/// The files that hold a model's external tensors, each mapped once.
class DataFiles {
 public:
  explicit DataFiles(const std::filesystem::path& model) : folder_(model.parent_path()) {}

  /// Fails when `location` leads outside the model's folder, by its spelling or by a link.
  const std::shared_ptr<const MappedFile>& open(std::string_view location);

  /// In the order of their first use.
  const std::vector<std::filesystem::path>& paths() const { return paths_; }

 private:
  std::filesystem::path folder_;
  std::map<std::filesystem::path, std::shared_ptr<const MappedFile>> files_;
  std::vector<std::filesystem::path> paths_;
};

}  // namespace burnish::onnx
