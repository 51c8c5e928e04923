#include "workflow/staging.h"

#include <chrono>
#include <ranges>
#include <thread>

#include "base/error.h"
#include "base/interrupt.h"

namespace burnish {

namespace fs = std::filesystem;

Staging::Staging(const fs::path& folder, const std::string& name, Progress& progress)
    : path_(fs::absolute(folder / (name + "-staging"))) {
  try {
    enter(path_.parent_path() / (name + "-lock"), progress);
  } catch (...) {
    leave();
    throw;
  }
}

void Staging::enter(const fs::path& lock, Progress& progress) {
  for (int attempt = 0;; ++attempt) {
    // Anew each time: a run that fails takes the folder with it.
    make_folder(path_.parent_path());
    if ((lock_ = FileLock::try_to_take(lock))) break;
    if (attempt == 0) progress.step("waiting for another run that writes to the same place");
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    check_interrupt();
  }
  fs::remove_all(path_);
  make_folder(path_);
}

void Staging::make_folder(const fs::path& folder) {
  std::error_code error;
  if (fs::is_directory(folder, error)) return;
  if (fs::exists(folder, error)) fail("cannot write in '{}': it is a file, not a folder", folder);
  make_folder(folder.parent_path());
  if (fs::create_directory(folder, error)) made_.push_back(folder);
  if (error) fail("cannot create the folder '{}': {}", folder, error.message());
}

void Staging::leave() {
  std::error_code ignored;
  if (lock_) fs::remove_all(path_, ignored);
  std::erase(made_, path_);
  lock_.reset();
  for (const fs::path& folder : made_ | std::views::reverse) fs::remove(folder, ignored);  // Only if it is empty.
}

}  // namespace burnish
