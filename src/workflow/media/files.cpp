#include "workflow/media/files.h"

#include <algorithm>
#include <set>
#include <span>
#include <string_view>

#include "base/interrupt.h"
#include "measure/text_file.h"

namespace burnish {
namespace {

namespace fs = std::filesystem;
using Extensions = std::span<const std::string_view>;

constexpr std::string_view kImages[] = {".jpg",  ".jpeg", ".jfif", ".png", ".webp",
                                        ".avif", ".bmp",  ".gif",  ".tif", ".tiff"};
constexpr std::string_view kSounds[] = {".wav", ".flac", ".mp3", ".ogg", ".opus", ".aif", ".aiff"};

struct Search {
  Extensions extensions;
  std::vector<fs::path> files;
  /// Links may lead to a folder again.
  std::set<fs::path> visited;

  void visit(const fs::path& folder) {
    check_interrupt();
    std::error_code error;
    if (!visited.insert(fs::canonical(folder, error)).second) return;
    const std::set<fs::path> entries(fs::directory_iterator(folder, error), fs::directory_iterator());
    if (error) fail("cannot list '{}': {}", folder, error.message());
    for (const fs::path& entry : entries) {
      // macOS leaves a "._" file, with the same extension, for each file that it copies or zips.
      if (entry.filename().native().starts_with('.')) continue;
      if (fs::is_directory(entry, error)) {
        visit(entry);
      } else if (std::ranges::count(extensions, lower_case(entry.extension().native())) > 0) {
        files.push_back(entry);
      }
    }
  }
};

}  // namespace

std::vector<fs::path> media_files(const fs::path& folder, Medium medium) {
  const bool images = medium == Medium::kImage;
  Search search{images ? Extensions(kImages) : Extensions(kSounds)};
  search.visit(folder);
  if (search.files.empty()) {
    fail("'{}' holds no {}, which the model takes: {}", folder, images ? "images" : "audio", join(search.extensions));
  }
  return std::move(search.files);
}

}  // namespace burnish
