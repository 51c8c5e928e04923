#include "models/layout.h"

#include "base/folder.h"

namespace burnish::models {
namespace {

// A class has several paths within its library, and releases differ in which they write.
std::string class_within(std::string_view package, const std::string& path) {
  return path.starts_with(package) ? path.substr(path.rfind('.') + 1) : path;
}

}  // namespace

Layout::Layout(const std::filesystem::path& folder) : root(folder), transformer(folder) {
  const std::filesystem::path listing = folder / "modules.json";
  for (const Config& module : Config::read_if_present(listing).items()) {
    const std::string path = module["path"].string("");
    steps.push_back({class_within("sentence_transformers.", module["type"].string()),
                     with_context(text("'{}'", listing), [&] { return contained_path(path); })});
  }
  if (steps.empty()) return;
  if (steps.front().type != "Transformer") {
    fail("'{}': the first module is {}, and only Transformer is supported there", listing, steps.front().type);
  }
  if (!steps.front().subfolder.empty()) transformer /= steps.front().subfolder;
  steps.erase(steps.begin());
}

Config Layout::transformer_settings() const {
  for (const char* name : kTransformerSettingsFiles) {
    if (is_file(transformer / name)) return Config::read(transformer / name);
  }
  return Config::read_if_present(transformer / kTransformerSettingsFiles[0]);
}

std::string torch_class(const std::string& path) { return class_within("torch.nn.", path); }

}  // namespace burnish::models
