#include "measure/column_names.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <numeric>

#include "base/error.h"
#include "measure/text_file.h"

namespace burnish {
namespace {

// As `plain_name` spells them.
constexpr auto kLabelNames = std::to_array<std::string_view>(
    {"label", "labels", "goldlabel", "labeltext", "labelname", "target", "class", "category", "sentiment", "y"});

std::optional<size_t> as_number(std::string_view digits) {
  size_t number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
  return error == std::errc() && end == digits.end() ? std::optional(number) : std::nullopt;
}

}  // namespace

std::string plain_name(std::string_view name) {
  std::string result = lower_case(name);
  std::erase_if(result, [](unsigned char c) { return c < 0x80 && (c < 'a' || c > 'z') && (c < '0' || c > '9'); });
  return result;
}

Columns columns_named(const Names& names, std::string_view wanted) {
  const std::string plain = plain_name(wanted);
  Columns result;
  for (size_t column = 0; column < names.size(); ++column) {
    if (plain.empty() ? names[column] == wanted : plain_name(names[column]) == plain) result.push_back(column);
  }
  return result;
}

Columns columns_named(const Names& names, std::span<const std::string_view> wanted) {
  Columns result;
  for (const std::string_view name : wanted) std::ranges::copy(columns_named(names, name), std::back_inserter(result));
  return result;
}

size_t find_column(const std::string& wanted, const Names& names, size_t width) {
  const std::optional<size_t> number = as_number(wanted);
  if (number && *number >= 1 && *number <= width) return *number - 1;
  if (std::ranges::count(names, wanted) == 1) return std::ranges::find(names, wanted) - names.begin();
  const Columns found = columns_named(names, wanted);
  if (found.size() == 1) return found.front();
  if (!found.empty()) fail("'{}' could be any of {}; give its number", wanted, describe_columns(found, {}));
  if (number) fail("there is no column {}; they are numbered from 1 to {}", wanted, width);
  if (names.empty()) fail("found no header that names '{}'; give the column's number, from 1 to {}", wanted, width);
  Columns all(width);
  std::iota(all.begin(), all.end(), 0);
  fail("there is no column '{}'; the file has {}", wanted, describe_columns(all, names));
}

std::optional<size_t> find_label_column(const std::string& wanted, const Names& names, size_t width) {
  if (!wanted.empty()) return with_context("--label-column", [&] { return find_column(wanted, names, width); });
  const Columns found = columns_named(names, kLabelNames);
  return found.empty() ? std::nullopt : std::optional(found.front());
}

std::string describe_columns(const Columns& columns, const Names& names) {
  Names labels;
  for (const size_t column : columns) {
    labels.push_back(names.empty() ? text("{}", column + 1) : text("'{}'", names[column]));
  }
  return text("column{} {}", labels.size() > 1 ? "s" : "", join(labels, labels.size() == 2 ? " and " : ", "));
}

}  // namespace burnish
