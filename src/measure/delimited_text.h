#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace burnish {

struct Record {
  /// Where it starts, counting from one.
  int64_t line = 0;
  /// Unquoted and trimmed.
  std::vector<std::string> cells;
};

/// The records of CSV or TSV text, without the blank ones. The delimiter is `usual` unless the text shows another.
std::vector<Record> parse_delimited(std::string_view source, char usual);

/// Those that are not blank, each as a record of one cell.
std::vector<Record> lines_of(std::string_view source);

/// Text that was copied from Markdown may still have its fence. Line numbers stay as they are.
std::string_view without_fence(std::string_view source);

}  // namespace burnish
