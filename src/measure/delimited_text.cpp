#include "measure/delimited_text.h"

#include <algorithm>
#include <map>
#include <optional>

#include "base/error.h"
#include "measure/text_file.h"

namespace burnish {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

class Parser {
 public:
  Parser(std::string_view source, char delimiter) : rest_(source), stops_{delimiter, '\n'} {}

  std::vector<Record> records(size_t most) {
    std::vector<Record> result;
    while (!rest_.empty() && result.size() < most) {
      Record record{.line = line_};
      do {
        std::optional<std::string> quoted = quoted_cell();
        record.cells.emplace_back(trimmed(quoted ? *quoted : take(rest_.find_first_of(stops_))));
      } while (take(1) == stops_.substr(0, 1));
      if (!std::ranges::all_of(record.cells, &std::string::empty)) result.push_back(std::move(record));
    }
    return result;
  }

  /// The line of the first quote that opens a cell and is the text's last.
  std::optional<int64_t> unclosed_quote() const { return unclosed_quote_; }

 private:
  std::string_view take(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    line_ += std::ranges::count(taken, '\n');
    return taken;
  }

  // Absent unless the quotes enclose the whole cell: files that quote nothing have texts that start with a quotation.
  std::optional<std::string> quoted_cell() {
    size_t quote = rest_.find_first_not_of(' ');
    if (quote == kNowhere || rest_[quote] != '"') return std::nullopt;
    std::string cell;
    while (true) {
      const size_t next = rest_.find('"', quote + 1);
      if (next == kNowhere) {
        unclosed_quote_ = unclosed_quote_.value_or(line_);
        return std::nullopt;
      }
      cell += rest_.substr(quote + 1, next - quote - 1);
      quote = next + 1;
      if (!rest_.substr(quote).starts_with('"')) break;
      cell += '"';
    }
    const size_t end = rest_.find_first_not_of(' ', quote);
    if (end != kNowhere && !stops_.contains(rest_[end])) return std::nullopt;
    take(end);
    return cell;
  }

  std::string_view rest_;
  std::string stops_;
  int64_t line_ = 1;
  std::optional<int64_t> unclosed_quote_;
};

// How many of the first records have the commonest number of cells. Zero when that number is one.
int regularity(std::string_view source, char delimiter) {
  std::map<size_t, int> records_by_width;
  for (const Record& record : Parser(source, delimiter).records(200)) ++records_by_width[record.cells.size()];
  int most = 0;
  for (const auto& [width, records] : records_by_width) {
    if (width > 1) most = std::max(most, records);
  }
  return most > records_by_width[1] ? most : 0;
}

char find_delimiter(std::string_view source, char usual) {
  // Prose is full of commas and semicolons, so they stand in for tabs only under a header.
  if (usual == '\t' && (source.contains('\t') || source.substr(0, source.find('\n')).contains(' '))) return usual;
  char best = usual;
  for (const char other : {'\t', ';', '|', ','}) {
    if (regularity(source, other) > regularity(source, best)) best = other;
  }
  return best;
}

}  // namespace

std::vector<Record> parse_delimited(std::string_view source, char usual) {
  // Excel's way to name the delimiter.
  const bool named = source.starts_with("sep=") && source.find('\n') == 5;
  const char delimiter = named ? source[4] : find_delimiter(source, usual);
  Parser parser(source.substr(named ? 5 : 0), delimiter);
  std::vector<Record> records = parser.records(kNowhere);
  if (parser.unclosed_quote() && delimiter != '\t') {
    fail("the quote that opens on line {} is never closed", *parser.unclosed_quote());
  }
  return records;
}

std::vector<Record> lines_of(std::string_view source) {
  std::vector<Record> lines;
  for (int64_t number = 1; !source.empty(); ++number) {
    const std::string_view line = source.substr(0, source.find('\n'));
    if (!trimmed(line).empty()) lines.push_back({number, {std::string(trimmed(line))}});
    source.remove_prefix(std::min(line.size() + 1, source.size()));
  }
  return lines;
}

std::string_view without_fence(std::string_view source) {
  const size_t closing = source.rfind("\n```");
  if (!source.starts_with("```") || closing == std::string_view::npos) return source;
  return source.substr(0, closing).substr(source.find('\n'));
}

}  // namespace burnish
