#include "runtime/gpu/drivers/libraries.h"

#include <algorithm>
#include <sstream>
#include <tuple>
#include <vector>

#include "base/environment.h"
#include "base/error.h"
#include "base/folder.h"

namespace burnish::gpu {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> entries_of(const fs::path& folder) {
  std::error_code absent;
  std::vector<fs::path> entries(fs::directory_iterator(folder, absent), {});
  std::ranges::sort(entries);
  return entries;
}

// The empty one is wherever the system looks.
std::vector<fs::path> folders_to_search() {
  std::vector<fs::path> folders;
  std::istringstream named(environment_variable("BURNISH_GPU_LIBRARIES"));
  for (std::string folder; std::getline(named, folder, ':');) folders.emplace_back(folder);
  folders.emplace_back();
  // Burnish's binaries are in its package's folder, or one below.
  const fs::path own = own_binary().parent_path();
  const fs::path package = own.filename() == "burnish" ? own : own.parent_path();
  if (package.filename() == "burnish") {
    for (const fs::path& other : entries_of(package.parent_path() / "nvidia")) folders.push_back(other / "lib");
  }
  for (const auto& [variable, usual, inner] :
       {std::tuple("CUDA_HOME", "/usr/local/cuda", "lib64"), std::tuple("ROCM_PATH", "/opt/rocm", "lib")}) {
    const std::string toolkit = environment_variable(variable);
    folders.push_back(fs::path(toolkit.empty() ? usual : toolkit) / inner);
  }
  return folders;
}

}  // namespace

SharedLibrary load_vendor_library(std::initializer_list<std::string_view> names, std::string_view advice,
                                  std::string_view companion) {
  std::string refusal;
  for (const fs::path& folder : folders_to_search()) {
    for (const std::string_view name : names) {
      if (!folder.empty() && !is_file(folder / name)) continue;
      try {
        for (const fs::path& other : companion.empty() ? std::vector<fs::path>() : entries_of(folder)) {
          if (other.filename().native().starts_with(companion)) const SharedLibrary loaded(other);
        }
        return SharedLibrary(folder / name);
      } catch (const Error& error) {
        if (!folder.empty() && refusal.empty()) refusal = error.what();
      }
    }
  }
  if (!refusal.empty()) fail("{}", refusal);
  fail("the library {} was not found; {}, and BURNISH_GPU_LIBRARIES can name its folder", join(names, " or "), advice);
}

}  // namespace burnish::gpu
