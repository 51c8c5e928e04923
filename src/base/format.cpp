// The one file that compiles fmt's implementation.
#define FMT_HEADER_ONLY
#include "base/format.h"

#include <fmt/format.h>

namespace burnish::detail {

std::string format_erased(std::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

}  // namespace burnish::detail
