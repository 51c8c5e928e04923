#pragma once

// What summaries are made of. Whatever goes through these is safe to show on a terminal.
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/format.h"
#include "workflow/host/printable.h"

namespace burnish {

using Row = std::vector<std::string>;

/// `alignments` has a '<' or a '>' for each column.
std::string table(std::vector<Row> rows, std::string_view alignments);

template <class... Args>
std::string line(std::string_view pattern, const Args&... arguments) {
  return printable(text(pattern, arguments...)) + '\n';
}

/// Each gives a dash for what was not measured.
std::string show(std::string_view pattern, std::optional<double> number);
std::string show_latency(std::optional<double> ms);
std::string show_size(std::optional<int64_t> bytes);

}  // namespace burnish
