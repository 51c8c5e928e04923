#include "flows/adapters.h"

#include <algorithm>
#include <set>

#include "base/folder.h"

namespace burnish::flows {

namespace fs = std::filesystem;

Field call_adapter(Host& host, const std::string& function, const Field& arguments) {
  return Field::parse(host.adapt(function, arguments.dump()));
}

bool is_installed(Host& host, std::string_view package) {
  return host.can_tokenize() && call_adapter(host, "is_installed", Field::object({{"package", package}})).flag();
}

Field field_of(const Hook& hook) {
  return Field::object({{"script", hook.script},
                        {"script_dir", hook.script_dir},
                        {"function", hook.function},
                        {"arguments", hook.arguments.otherwise(Field::object())}});
}

std::vector<fs::path> files_of(const Hook& hook) {
  std::set<fs::path> files;
  if (is_file(hook.script)) files.insert(hook.script);
  for (const fs::path& folder : {hook.script.parent_path(), hook.script_dir}) {
    std::error_code absent;
    for (const fs::path& file : fs::directory_iterator(folder, absent)) {
      if (file.extension() == ".py" && is_file(file)) files.insert(file);
      if (!is_file(file / "__init__.py")) continue;
      for (const fs::path& module : files_under(file)) {
        if (module.extension() == ".py") files.insert(module);
      }
    }
  }
  return {files.begin(), files.end()};
}

std::vector<fs::path> files_under(const fs::path& path) {
  if (is_file(path)) return {path};
  std::vector<fs::path> files;
  std::error_code absent;
  for (const fs::path& file : fs::recursive_directory_iterator(path, absent)) {
    if (is_file(file)) files.push_back(file);
  }
  std::ranges::sort(files);
  return files;
}

std::string fingerprint_of(const Hook& hook, const Cache& cache) {
  return CacheKey(hook.function, hook.arguments.dump(), cache.content_of(files_of(hook))).digest();
}

}  // namespace burnish::flows
