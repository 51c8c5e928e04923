#pragma once

// Finding a table's columns by name. A table with no header has no names.
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace burnish {

using Columns = std::vector<size_t>;
using Names = std::vector<std::string>;

/// In lower case, with no spaces or punctuation.
std::string plain_name(std::string_view name);

/// Without regard to case and punctuation, in the order of `wanted`.
Columns columns_named(const Names& names, std::string_view wanted);
Columns columns_named(const Names& names, std::span<const std::string_view> wanted);

/// The column that a flag means by a name, or by a number from 1. Fails, listing the columns, when there is none.
size_t find_column(const std::string& wanted, const Names& names, size_t width);

/// The same for `--label-column`; or with nothing wanted, the one with the likeliest of the usual names.
std::optional<size_t> find_label_column(const std::string& wanted, const Names& names, size_t width);

/// Such as "columns 'query' and 'passage'", or "column 2".
std::string describe_columns(const Columns& columns, const Names& names);

}  // namespace burnish
