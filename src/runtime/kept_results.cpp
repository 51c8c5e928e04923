#include "runtime/kept_results.h"

#include "base/atomic_file.h"
#include "base/error.h"
#include "base/folder.h"
#include "base/hash.h"
#include "base/mapped_file.h"
#include "base/user_cache.h"

namespace burnish {
namespace {

std::filesystem::path place_of(std::string_view folder, std::string_view key) {
  return usual_cache_folder() / folder / digest_of_text(key);
}

}  // namespace

std::string digest_of_text(std::string_view characters) {
  return text("{:016x}{:016x}", hash_text(characters), hash_text(characters, 1));
}

std::optional<std::string> recall_result(std::string_view folder, std::string_view key) {
  constexpr size_t kDigits = 32;
  try {
    const std::filesystem::path file = place_of(folder, key);
    const std::string stored = is_file(file) ? read_file(file) : "";
    std::string result = stored.substr(std::min(kDigits, stored.size()));
    return stored.starts_with(digest_of_text(result)) ? std::optional(std::move(result)) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

void keep_result(std::string_view folder, std::string_view key, std::string_view result) {
  try {
    const std::filesystem::path file = place_of(folder, key);
    std::error_code unwritable;
    std::filesystem::create_directories(file.parent_path(), unwritable);
    write_file(file, digest_of_text(result).append(result));
  } catch (const Error&) {
    return;
  }
}

}  // namespace burnish
