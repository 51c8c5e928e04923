#include "workflow/host/printable.h"

#include <bit>
#include <cstdint>

#include "base/format.h"

namespace burnish {
namespace {

// The bytes of the character that `rest` starts with. Zero when that is a control, or is malformed.
size_t printable_length(std::string_view rest) {
  const auto lead = static_cast<uint8_t>(rest.front());
  const size_t length = std::countl_one(lead);
  if (length == 0) return lead >= 0x20 && lead != 0x7F ? 1 : 0;
  if (length == 1 || length > 4 || length > rest.size()) return 0;
  uint32_t code = lead & (0x7F >> length);
  for (const char next : rest.substr(1, length - 1)) {
    if ((next & 0xC0) != 0x80) return 0;
    code = code << 6 | (next & 0x3F);
  }
  const uint32_t least = length == 2 ? 0xA0 : length == 3 ? 0x800 : 0x10000;  // Controls end at 0x9F.
  const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
  return code >= least && code <= 0x10FFFF && !surrogate ? length : 0;
}

}  // namespace

std::string printable(std::string_view words) {
  std::string line;
  while (!words.empty()) {
    const size_t length = printable_length(words);
    if (length > 0) {
      line += words.substr(0, length);
    } else {
      line += words.front() == '\n' ? " " : text("\\x{:02x}", static_cast<uint8_t>(words.front()));
    }
    words.remove_prefix(length > 0 ? length : 1);
  }
  return line;
}

}  // namespace burnish
