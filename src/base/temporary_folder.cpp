#include "base/temporary_folder.h"

#include <cstdlib>

#include "base/error.h"

namespace burnish {

TemporaryFolder::TemporaryFolder() {
  std::error_code error;
  const std::filesystem::path parent = std::filesystem::temp_directory_path(error);
  if (error) fail("there is no folder for temporary files (see TMPDIR): {}", error.message());
  std::string name = parent / "burnish-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) fail("cannot make a folder in '{}': {}", parent, last_system_error());
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace burnish
