#include "cli/written_text.h"

#include <algorithm>
#include <cerrno>

#include "base/console.h"
#include "base/error.h"
#include "cli/terminal_text.h"

namespace burnish {
namespace {

std::string printable_lines(std::string_view words) {
  std::string lines;
  for (size_t end = 0; (end = words.find_first_of("\n\t")) != std::string_view::npos; words.remove_prefix(end + 1)) {
    lines += printable(words.substr(0, end)) + words[end];
  }
  return lines + printable(words);
}

}  // namespace

bool show_text(std::string_view words) {
  static const bool to_terminal = is_terminal(stdout);
  if (print(stdout, to_terminal ? printable_lines(words) : std::string(words))) return true;
  if (errno != EPIPE && errno != EINTR) fail("cannot print the text: {}", last_system_error());
  return false;
}

std::string describe_pace(const TextGeneration& generation) {
  int64_t tokens = 0;
  for (const WrittenText& written : generation.texts) tokens += std::ssize(written.ids);
  std::string words = text("{} token{} on {} ({}): {:.2f} s to the first", tokens, tokens == 1 ? "" : "s",
                           generation.runtime, generation.device, generation.pace.prompt_seconds);
  if (generation.reused_tokens > 0) words += text(", with {} of the prompt's in the cache", generation.reused_tokens);
  if (const auto rate = generation.pace.tokens_per_second()) words += text(", then {:.1f} tokens/s", *rate);
  if (generation.seed) words += text("; seed {}", *generation.seed);
  const bool was_cut = std::ranges::count(generation.texts, Ending::kLength, &WrittenText::ending) > 0;
  return line("{}.{}", words, was_cut ? " Stopped at --max-new-tokens." : "");
}

}  // namespace burnish
