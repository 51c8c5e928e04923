#include "workflow/output/staging.h"

#include <chrono>
#include <ranges>
#include <thread>

#include "base/error.h"
#include "base/interrupt.h"

namespace burnish {

namespace fs = std::filesystem;

namespace {

// Another run that fails removes the folders that it made, perhaps just as this one enters them.
constexpr int kAttempts = 3;

}  // namespace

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
  int failures = 0;
  for (bool waited = false;; waited = true) {
    make_folder(path_.parent_path());
    try {
      if ((lock_ = FileLock::try_to_take(lock))) break;
      if (!waited) progress.step("waiting for another run that writes to the same place");
    } catch (const Error&) {
      if (++failures == kAttempts) throw;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    check_interrupt();
  }
  fs::remove_all(path_);
  make_folder(path_);
}

void Staging::make_folder(const fs::path& folder) {
  std::error_code error;
  const fs::file_status status = fs::status(folder, error);
  if (fs::is_directory(status)) return;
  if (fs::exists(status)) fail("cannot write in '{}': it is a file, not a folder", folder);
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    make_folder(folder.parent_path());
    if (fs::create_directory(folder, error)) made_.push_back(folder);
    if (!error) return;
  }
  fail("cannot create the folder '{}': {}", folder, error.message());
}

void Staging::leave() {
  std::error_code ignored;
  if (lock_) fs::remove_all(path_, ignored);
  std::erase(made_, path_);
  lock_.reset();
  for (const fs::path& folder : made_ | std::views::reverse) fs::remove(folder, ignored);  // Only if it is empty.
}

}  // namespace burnish
