#include "workflow/compile/library.h"

#include "base/atomic_file.h"
#include "base/error.h"
#include "base/folder.h"
#include "base/mapped_file.h"

namespace burnish {
namespace {

namespace fs = std::filesystem;

constexpr const char* kLibrary = "libburnish.so";
constexpr const char* kExample = "example.c";

constexpr std::pair<std::string_view, std::string_view> kTexts[] = {
#include "library_files.inc"
};

}  // namespace

fs::path find_library(Host& host) {
  fs::path library = host.worker_executable().parent_path() / kLibrary;
  if (!is_file(library)) fail("--emit library copies '{}', which is missing; install Burnish again", library);
  return library;
}

std::vector<fs::path> library_files() {
  std::vector<fs::path> names = {kLibrary, kExample};
  for (const auto& [name, contents] : kTexts) names.emplace_back(name);
  return names;
}

void stage_library(const fs::path& library, const std::string& example, OutputFolder& output) {
  write_file(output.stage(kLibrary), read_file(library));
  write_file(output.stage(kExample), example);
  for (const auto& [name, contents] : kTexts) write_file(output.stage(name), contents);
}

}  // namespace burnish
