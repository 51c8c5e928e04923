#include "base/folder.h"

#include "base/error.h"

namespace burnish {

bool is_file(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored);
}

std::filesystem::path contained_path(std::string_view spelling) {
  if (spelling.contains('\0')) fail("a path holds a null character");
  std::filesystem::path path;
  for (const std::filesystem::path& step : std::filesystem::path(spelling)) {
    if (step.has_root_path() || step == "..") fail("the path '{}' leads outside the model's folder", spelling);
    if (!step.empty() && step != ".") path /= step;
  }
  return path;
}

}  // namespace burnish
