#include "measure/text_file.h"

#include <algorithm>
#include <bit>
#include <optional>

#include "base/error.h"
#include "base/mapped_file.h"

namespace burnish {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

void append_utf8(std::string& result, char32_t code) {
  if (code < 0x80) return result.push_back(static_cast<char>(code));
  const int following = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  result.push_back(static_cast<char>((0xFF80 >> following) | (code >> (6 * following))));
  for (int i = following - 1; i >= 0; --i) result.push_back(static_cast<char>(0x80 | ((code >> (6 * i)) & 0x3F)));
}

// The bytes of the UTF-8 character that `bytes` starts with, or zero when that is none.
size_t utf8_length(std::string_view bytes) {
  const auto lead = static_cast<unsigned char>(bytes[0]);
  const size_t length = std::countl_one(lead);
  if (length == 0) return 1;
  if (length == 1 || length > 4 || length > bytes.size()) return 0;
  char32_t code = lead & (0x7F >> length);
  for (const char byte : bytes.substr(1, length - 1)) {
    if ((byte & 0xC0) != 0x80) return 0;
    code = (code << 6) | (byte & 0x3F);
  }
  const char32_t least = length == 2 ? 0x80 : length == 3 ? 0x800 : 0x10000;
  return code >= least && code <= 0x10FFFF && (code < 0xD800 || code > 0xDFFF) ? length : 0;
}

std::string from_windows_1252(std::string_view bytes) {
  constexpr std::u32string_view kFrom80 = U"€\uFFFD‚ƒ„…†‡ˆ‰Š‹Œ\uFFFDŽ\uFFFD\uFFFD‘’“”•–—˜™š›œ\uFFFDžŸ";
  std::string result;
  for (const unsigned char byte : bytes) append_utf8(result, byte >= 0x80 && byte < 0xA0 ? kFrom80[byte - 0x80] : byte);
  return result;
}

// Windows-1252 is assumed only for a file with no UTF-8 in it, whose accents stand among plain letters. In the other
// legacy encodings they come in runs, and would turn into nonsense.
std::string from_bytes(std::string bytes) {
  std::optional<size_t> first_invalid;
  bool has_utf8 = false;
  size_t invalid = 0;
  size_t in_runs = 0;
  for (size_t at = 0; at < bytes.size();) {
    const size_t length = utf8_length(std::string_view(bytes).substr(at));
    has_utf8 |= length > 1;
    if (length == 0) {
      first_invalid = first_invalid.value_or(at);
      ++invalid;
      in_runs += (bytes[at + 1] & 0x80) != 0;
    }
    at += std::max<size_t>(length, 1);
  }
  if (!first_invalid) return bytes;
  if (!has_utf8 && 2 * in_runs <= invalid) return from_windows_1252(bytes);
  fail("line {} is not UTF-8; save the file as UTF-8", 1 + std::count(bytes.data(), &bytes[*first_invalid], '\n'));
}

// With no byte-order mark, UTF-16 shows in the zero bytes of its Latin letters, spaces and line ends.
std::optional<std::endian> utf16_order(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE")) return std::endian::little;
  if (bytes.starts_with("\xFE\xFF")) return std::endian::big;
  size_t zeros[2] = {};
  for (size_t at = 0; at < bytes.size(); ++at) zeros[at % 2] += bytes[at] == 0;
  if (4 * std::max(zeros[0], zeros[1]) <= bytes.size()) return std::nullopt;
  return zeros[1] > zeros[0] ? std::endian::little : std::endian::big;
}

std::string from_utf16(std::string_view bytes, std::endian order) {
  if (bytes.size() % 2 != 0) fail("its UTF-16 text is cut short");
  const size_t high = order == std::endian::little ? 1 : 0;
  const auto unit = [&](size_t at) -> char32_t {
    return static_cast<unsigned char>(bytes[at + high]) << 8 | static_cast<unsigned char>(bytes[at + 1 - high]);
  };
  std::string result;
  for (size_t at = 0; at < bytes.size(); at += 2) {
    char32_t code = unit(at);
    if ((code & 0xF800) == 0xD800) {
      at += 2;
      if (code >= 0xDC00 || at == bytes.size() || (unit(at) & 0xFC00) != 0xDC00) fail("its UTF-16 text is broken");
      code = 0x10000 + ((code & 0x3FF) << 10) + (unit(at) & 0x3FF);
    }
    append_utf8(result, code);
  }
  return result;
}

std::string with_plain_lines(std::string_view source) {
  std::string result;
  while (!source.empty()) {
    // Joining files leaves their marks at the starts of lines.
    while (source.starts_with(kByteOrderMark)) source.remove_prefix(kByteOrderMark.size());
    const size_t end = std::min(source.find_first_of("\r\n"), source.size());
    result.append(source.substr(0, end)).push_back('\n');
    source.remove_prefix(end);
    source.remove_prefix(std::min(source.size(), source.starts_with("\r\n") ? size_t{2} : size_t{1}));
  }
  return result;
}

}  // namespace

std::string read_text_file(const std::filesystem::path& path) {
  std::string bytes = read_file(path);
  return with_context(text("'{}'", path), [&] {
    const std::optional<std::endian> order = utf16_order(bytes);
    if (order) bytes = from_utf16(bytes, *order);
    if (bytes.ends_with('\x1A')) bytes.pop_back();  // DOS's end of file.
    if (const size_t zero = bytes.find('\0'); zero != std::string::npos)
      fail("it is not a text file: line {} has a zero byte", 1 + std::count(bytes.data(), &bytes[zero], '\n'));
    return with_plain_lines(order ? bytes : from_bytes(std::move(bytes)));
  });
}

std::string lower_case(std::string_view characters) {
  std::string result;
  for (size_t at = 0; at < characters.size(); ++at) {
    const char c = characters[at];
    if (utf8_length(characters.substr(at)) != 2) {
      result += c >= 'A' && c <= 'Z' ? static_cast<char>(c | 0x20) : c;
      continue;
    }
    const char32_t code = (c & 0x1F) << 6 | (characters[++at] & 0x3F);
    const auto among = [&](char32_t first, char32_t last) { return code >= first && code <= last; };
    const bool capital = among(U'À', U'Ö') || among(U'Ø', U'Þ') || among(U'Α', U'Ω') || among(U'А', U'Я');
    append_utf8(result, code + (capital ? 0x20 : among(U'Ѐ', U'Џ') ? 0x50 : 0));
  }
  return result;
}

std::string_view trimmed(std::string_view characters) {
  constexpr std::string_view kSpace = " \t\n\f\v";
  const size_t first = characters.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return characters.substr(first, characters.find_last_not_of(kSpace) - first + 1);
}

}  // namespace burnish
