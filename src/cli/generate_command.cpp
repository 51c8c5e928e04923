#include "cli/generate_command.h"

#include "base/console.h"
#include "base/error.h"
#include "base/utf8.h"
#include "cli/conversation.h"
#include "cli/summaries.h"
#include "cli/written_text.h"
#include "workflow/documents.h"
#include "workflow/sessions/session.h"

namespace burnish {
namespace {

// Without the byte-order mark and the last line end, which a file adds to what was meant.
std::string read_prompt() {
  std::vector<std::string> lines;
  while (std::optional<std::string> line = read_line()) lines.push_back(std::move(*line));
  return std::string(without_byte_order_mark(join(lines, "\n")));
}

std::string generate_text(Host& host, const Source& source, const Request& command, Progress& progress,
                          bool has_console) {
  const GenerateOptions& options = command.generate;
  progress.minor_step("Opening the model");
  Writer writer(host, source, options.session, progress);
  progress.clear();
  if (!options.picture_flags.empty()) {
    fail("{} is for pictures, and '{}' writes text", options.picture_flags.front(), options.model);
  }
  TextRequest request = options.text;
  if (request.prompts.empty()) {
    if (writer.generator().takes_speech()) fail("name an audio file for '{}' to listen to", options.model);
    if (!has_console || (is_terminal(stdin) && command.json)) fail("give '{}' a PROMPT", options.model);
    if (is_terminal(stdin)) {
      converse(writer, request, progress);
      return "";
    }
    request.prompts = {read_prompt()};
    if (request.prompts[0].empty()) fail("there is no PROMPT, and standard input is empty and not a terminal");
  }

  const bool streams = has_console && !command.json;
  const TextGeneration result = writer.write(request, streams ? ShowText(show_text) : ShowText());
  for (size_t index = 1; streams && index < result.texts.size(); ++index) show_text(result.texts[index].text + '\n');
  if (has_console) print(stderr, describe_pace(result));
  return command.json ? document(result) + '\n' : "";
}

}  // namespace

std::string run_generate(Host& host, const Request& request, Progress& progress, bool has_console) {
  const GenerateOptions& options = request.generate;
  check_picture_options(host, options);
  const Source source = locate_for(host, options.model, options.session);
  if (!makes_pictures(source, options.session.task)) return generate_text(host, source, request, progress, has_console);
  const Generation picture = generate_picture(host, source, options, progress);
  return request.json ? document(picture) + '\n' : summary(picture);
}

}  // namespace burnish
