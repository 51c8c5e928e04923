#include "cli/conversation.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/console.h"
#include "base/error.h"
#include "cli/terminal_text.h"
#include "cli/written_text.h"
#include "pipelines/tokens/options.h"

namespace burnish {
namespace {

class Conversation {
 public:
  Conversation(Writer& writer, const TextRequest& request, Progress& progress)
      : writer_(writer), request_(request), progress_(progress), messages_(opening_messages(request)) {}

  // A turn that fails leaves no trace.
  TextGeneration answer(const std::string& words, int64_t room) {
    Json messages = messages_;
    messages.push_back({{"role", "user"}, {"content", words}});
    TextGeneration result = writer_.reply(within_context(messages, room), request_.options, show_text);
    messages.push_back({{"role", "assistant"}, {"content", result.texts.front().text}});
    messages_ = std::move(messages);
    return result;
  }

 private:
  // Drops the oldest exchanges until the answer has room.
  TokenIds within_context(Json& messages, int64_t room) {
    const TextFormat& format = writer_.generator().format();
    const int64_t context = writer_.generator().model().context_length;
    const int first = request_.system ? 1 : 0;
    const size_t before = messages.size();
    TokenIds ids = format.encode_chat(messages);
    while (std::ssize(ids) + std::min(room, context / 4) > context && std::ssize(messages) > first + 1) {
      messages.erase(messages.begin() + first, messages.begin() + first + 2);
      ids = format.encode_chat(messages);
    }
    if (messages.size() < before && std::ssize(ids) < context) {
      progress_.warn(text("the context is full, so the oldest {} messages are forgotten", before - messages.size()));
    }
    return ids;
  }

  Writer& writer_;
  const TextRequest& request_;
  Progress& progress_;
  Json messages_;
};

}  // namespace

void converse(Writer& writer, const TextRequest& request, Progress& progress) {
  const bool chats = writer.chats(request);
  const int64_t room =
      rules_for(writer.generator().config(), writer.generator().model(), request.options).max_new_tokens;
  print(stderr, chats ? "Type a message. Ctrl-D ends the conversation.\n"
                      : "With no chat template, each line is a prompt of its own. Ctrl-D ends.\n");
  Conversation conversation(writer, request, progress);
  TextRequest alone = request;
  for (std::optional<std::string> words; print(stderr, "> ") && (words = read_line());) {
    if (words->empty()) continue;
    alone.prompts = {*words};
    try {
      print(stderr, describe_pace(chats ? conversation.answer(*words, room) : writer.write(alone, show_text)));
    } catch (const Error& error) {
      print(stderr, line("error: {}", error.what()));
    }
  }
  print(stderr, "\n");
}

}  // namespace burnish
