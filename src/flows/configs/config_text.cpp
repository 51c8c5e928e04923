#include "flows/configs/config_text.h"

#include <algorithm>

#include "base/json.h"
#include "flows/adapters.h"
#include "measure/delimited_text.h"
#include "measure/text_file.h"

namespace burnish::flows {
namespace {

constexpr int kMostNesting = 64;
constexpr uintmax_t kMostBytes = 16 << 20;

// Where the string or comment that starts at `at` ends; else `at`.
size_t end_of_span(std::string_view source, size_t at) {
  const std::string_view rest = source.substr(at);
  if (rest.starts_with("//") || rest.starts_with('#')) return std::min(source.find('\n', at), source.size());
  if (rest.starts_with("/*"))
    return source.find("*/", at + 2) == std::string_view::npos ? at : source.find("*/", at + 2) + 2;
  return rest.starts_with('"') ? at + json_token_length(rest) : at;
}

// Blanks take the place of what goes, so that lines and columns stay as they are.
std::string as_strict_json(std::string_view source) {
  std::string json(source);
  size_t last_mark = std::string::npos;
  int depth = 0;
  for (size_t at = 0; at < json.size();) {
    const size_t end = end_of_span(source, at);
    const char mark = json[at];
    if (end > at && mark != '"') {
      std::replace_if(json.data() + at, json.data() + end, [](char each) { return each != '\n'; }, ' ');
    } else if (!std::string_view(" \t\r\n").contains(mark)) {
      const bool closes = mark == '}' || mark == ']';
      if (closes && last_mark != std::string::npos && json[last_mark] == ',') json[last_mark] = ' ';
      depth += closes ? -1 : mark == '{' || mark == '[' ? 1 : 0;
      if (depth > kMostNesting) fail("it is nested more than {} deep", kMostNesting);
      last_mark = at;
    }
    at = std::max(end, at + 1);
  }
  return json;
}

}  // namespace

Field parse_lenient_json(std::string_view source) { return Field::parse(as_strict_json(source)); }

Field read_config_file(Host& host, const std::filesystem::path& file) {
  if (std::error_code absent; std::filesystem::file_size(file, absent) > kMostBytes && !absent)
    fail("'{}' is too large for a config, which has at most 16 MB", file);
  const std::string source = read_text_file(file);
  return with_context(text("'{}'", file), [&] {
    const std::string_view body = without_fence(source);
    if (trimmed(body).empty()) fail("the file is empty");
    const std::string extension = lower_case(file.extension().native());
    const bool is_yaml =
        extension == ".yaml" || extension == ".yml" ||
        (!extension.starts_with(".json") && !trimmed(body).starts_with('{') && !trimmed(body).starts_with('/'));
    return parse_lenient_json(is_yaml ? call_adapter(host, "yaml_as_json", Field::object({{"source", body}})).string()
                                      : body);
  });
}

}  // namespace burnish::flows
