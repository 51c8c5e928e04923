#include "base/console.h"

#include <unistd.h>

#include "base/interrupt.h"

namespace burnish {

bool is_terminal(std::FILE* stream) { return isatty(fileno(stream)) != 0; }

bool print(std::FILE* stream, std::string_view words) {
  return std::fwrite(words.data(), 1, words.size(), stream) == words.size() && std::fflush(stream) == 0;
}

std::optional<std::string> read_line() {
  check_interrupt();
  std::string line;
  int next = 0;
  while ((next = std::getc(stdin)) != EOF && next != '\n') line += static_cast<char>(next);
  check_interrupt();
  if (next == EOF && line.empty()) return std::nullopt;
  if (line.ends_with('\r')) line.pop_back();
  return line;
}

}  // namespace burnish
