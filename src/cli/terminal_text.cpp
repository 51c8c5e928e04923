#include "cli/terminal_text.h"

#include <algorithm>

#include "workflow/reports/report.h"

namespace burnish {

std::string table(std::vector<Row> rows, std::string_view alignments) {
  for (Row& row : rows) std::ranges::transform(row, row.begin(), printable);
  std::vector<size_t> widths(alignments.size());
  for (const Row& row : rows) {
    for (size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], row[column].size());
  }
  std::string lines;
  for (const Row& row : rows) {
    for (size_t column = 0; column < row.size(); ++column) {
      lines += text(alignments[column] == '<' ? "{:<{}}  " : "{:>{}}  ", row[column], widths[column]);
    }
    lines.erase(lines.find_last_not_of(' ') + 1);
    lines += '\n';
  }
  return lines;
}

std::string show(std::string_view pattern, std::optional<double> number) {
  return number ? text(pattern, *number) : "-";
}

std::string show_latency(std::optional<double> ms) { return ms ? describe_latency(*ms) : "-"; }

std::string show_size(std::optional<int64_t> bytes) { return bytes ? describe_size(*bytes) : "-"; }

}  // namespace burnish
