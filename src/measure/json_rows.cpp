#include "measure/json_rows.h"

#include <nlohmann/json.hpp>
#include <optional>
#include <tuple>
#include <utility>

#include "base/json.h"
#include "measure/text_file.h"

namespace burnish {
namespace {

// Absent where something follows the list, or it never ends.
std::optional<std::vector<Record>> items_of_list(std::string_view source) {
  std::vector<Record> items;
  int64_t first_line = 0;  // Of the item that is open.
  size_t start = 0;
  int64_t line = 1;
  int64_t depth = 0;
  for (size_t at = 0; at < source.size(); at += json_token_length(source.substr(at))) {
    const char mark = source[at];
    line += mark == '\n' ? 1 : 0;
    if (trimmed({&mark, 1}).empty()) continue;
    const bool closes = mark == ']' || mark == '}';
    if (depth == 1 && (mark == ',' || closes)) {
      if (first_line > 0)
        items.push_back({std::exchange(first_line, 0), {std::string(source.substr(start, at - start))}});
      if (closes) return trimmed(source.substr(at + 1)).empty() ? std::optional(std::move(items)) : std::nullopt;
    } else if (depth == 1 && first_line == 0) {
      std::tie(first_line, start) = std::pair(line, at);
    }
    depth += closes ? -1 : mark == '[' || mark == '{' ? 1 : 0;
  }
  return std::nullopt;
}

}  // namespace

std::vector<Record> json_rows(std::string_view source, bool expects_lines) {
  const std::string_view body = trimmed(source);
  if (!body.starts_with('[') || (expects_lines && !body.contains('\n'))) return lines_of(source);
  std::optional<std::vector<Record>> items = items_of_list(source);
  if (items) return std::move(*items);
  // In a list that is cut short, that is the mistake, and not its first line.
  if (!trimmed(body.substr(0, body.find('\n'))).ends_with(']')) parse_json(source);
  return lines_of(source);
}

}  // namespace burnish
