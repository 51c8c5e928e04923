#pragma once

// The work of `generate` on a model that writes text.
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "workflow/generation/generator.h"
#include "workflow/generation/text_request.h"
#include "workflow/host/progress.h"
#include "workflow/sessions/session.h"

namespace burnish {

struct WrittenText {
  std::string text;
  TokenIds ids;
  int64_t prompt_tokens = 0;
  Ending ending = Ending::kNone;
  /// Of speech.
  std::string language;
};

struct TextGeneration {
  std::string runtime;
  std::string device;
  std::vector<WrittenText> texts;
  int64_t reused_tokens = 0;
  Writing::Pace pace;
  std::optional<uint64_t> seed;
  std::vector<std::string> warnings;
};

/// JSON.
std::string document(const TextGeneration& generation);

/// Is given each piece of the first text as it comes, and then a line's end. False gives up the rest.
using ShowText = std::function<bool(std::string_view)>;

/// A model, open for any number of requests. Each reuses what the cache has of the one before.
class Writer {
 public:
  Writer(Host& host, const Source& source, const SessionOptions& options, Progress& progress);

  Generator& generator() { return generator_; }
  /// Whether the request's prompts become a user's messages. Fails on a system message where they do not.
  bool chats(const TextRequest& request);

  TextGeneration write(const TextRequest& request, const ShowText& show = {});
  /// To the ids of a conversation.
  TextGeneration reply(TokenIds conversation, const GenerationOptions& options, const ShowText& show);

 private:
  Writing start(const TextRequest& request);
  TextGeneration finish(Writing writing, const ShowText& show);

  Progress& progress_;
  std::vector<Session> parts_;
  Generator generator_;
  PromptCache cache_;
};

/// A list that holds the request's system message, if it has one.
Json opening_messages(const TextRequest& request);

}  // namespace burnish
