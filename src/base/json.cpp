#include "base/json.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/mapped_file.h"

namespace burnish {

Json parse_json(std::string_view source) {
  try {
    return Json::parse(source);
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    fail("not valid JSON: {}", message.substr(message.find("] ") + 2));  // Without the library's error number.
  }
}

Json read_json(const std::filesystem::path& path) {
  const std::string source = read_file(path);
  return with_context(text("'{}'", path), [&] { return parse_json(source); });
}

std::string format_json(const Json& document) { return document.dump(2, ' ', false, Json::error_handler_t::replace); }

}  // namespace burnish
