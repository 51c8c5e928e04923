#include "workflow/host/hub.h"

#include <algorithm>
#include <cctype>
#include <string_view>

#include "base/error.h"

namespace burnish {
namespace {

// NAME or OWNER/NAME, in the hub's alphabet.
bool could_be_hub_id(const std::string& model) {
  const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0 || std::string_view("-_./").contains(c); };
  return std::ranges::all_of(model, allowed) && std::ranges::count(model, '/') <= 1 && !model.starts_with('.') &&
         !model.starts_with('/') && !model.ends_with('/') && !model.ends_with(".onnx") && !model.ends_with(".burnish");
}

}  // namespace

std::filesystem::path download_named(Host& host, const std::string& name, const std::string& revision,
                                     Host::Files files) {
  if (!could_be_hub_id(name)) fail("there is no file or folder '{}'", name);
  try {
    return host.download(name, revision, files);
  } catch (const Error& cause) {
    fail("'{}' is not a local file or folder, and {}", name, cause.what());
  }
}

}  // namespace burnish
