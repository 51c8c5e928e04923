#include "workflow/generation/writer.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/interrupt.h"
#include "workflow/generation/speech_prompt.h"
#include "workflow/reports/document_fields.h"

namespace burnish {

std::string document(const TextGeneration& generation) {
  Json json = start_document("generate", true);
  json["runtime"] = generation.runtime;
  json["device"] = generation.device;
  json["text"] = generation.texts.front().text;
  for (const WrittenText& written : generation.texts) {
    json["results"].push_back({{"text", written.text},
                               {"ids", written.ids},
                               {"prompt_tokens", written.prompt_tokens},
                               {"finish_reason", to_string(written.ending)},
                               {"language", or_null(written.language)}});
  }
  json["seed"] = or_null(generation.seed);
  json["seconds"] = generation.pace.prompt_seconds + generation.pace.decoding_seconds;
  json["first_token_seconds"] = generation.pace.prompt_seconds;
  json["tokens_per_second"] = or_null(generation.pace.tokens_per_second());
  json["warnings"] = generation.warnings;
  return format_json(json);
}

Json opening_messages(const TextRequest& request) {
  Json messages = Json::array();
  if (request.system) messages.push_back({{"role", "system"}, {"content", *request.system}});
  return messages;
}

Writer::Writer(Host& host, const Source& source, const SessionOptions& options, Progress& progress)
    : progress_(progress), parts_(open_generating_parts(host, source, options)), generator_(host, source, parts_) {
  for (const Session& part : parts_) {
    if (!part.warning.empty()) progress.warn(part.warning);
  }
}

bool Writer::chats(const TextRequest& request) {
  const bool chats = !request.raw && !generator_.takes_speech() && generator_.format().has_chat_template();
  if (request.system && !chats) {
    fail("--system needs a chat template, which {}", request.raw ? "--raw leaves out" : "the model does not have");
  }
  return chats;
}

TextGeneration Writer::write(const TextRequest& request, const ShowText& show) { return finish(start(request), show); }

TextGeneration Writer::reply(TokenIds conversation, const GenerationOptions& options, const ShowText& show) {
  return finish(generator_.continue_prompts({std::move(conversation)}, options, TextOutput::kReply, &cache_), show);
}

Writing Writer::start(const TextRequest& request) {
  const bool as_messages = chats(request);
  if (generator_.takes_speech()) {
    std::vector<Tensor> recordings;
    recordings.reserve(request.prompts.size());
    for (const std::string& file : request.prompts) recordings.push_back(generator_.read_recording(file));
    return generator_.transcribe(recordings, request.options, TextOutput::kReply);
  }
  if (request.are_audio) fail("the model takes text, not audio");
  std::vector<TokenIds> prompts;
  for (const std::string& prompt : request.prompts) {
    if (prompt.empty()) fail("{} is empty", request.prompts.size() == 1 ? "the prompt" : "a prompt");
    Json messages = opening_messages(request);
    messages.push_back({{"role", "user"}, {"content", prompt}});
    prompts.push_back(as_messages ? generator_.format().encode_chat(messages) : generator_.format().encode(prompt));
  }
  return generator_.continue_prompts(std::move(prompts), request.options,
                                     as_messages ? TextOutput::kReply : TextOutput::kContinuation, &cache_);
}

TextGeneration Writer::finish(Writing writing, const ShowText& show) {
  const auto warn = [&] {
    for (const std::string& warning : writing.take_warnings()) {
      if (std::ranges::count(progress_.warnings(), warning) == 0) progress_.warn(warning);
    }
  };
  warn();
  progress_.clear();
  for (size_t shown = 0; writing.step(); shown = writing.shown(0).size()) {
    check_interrupt();
    if (show && writing.shown(0).size() > shown && !show(writing.shown(0).substr(shown))) break;
  }
  if (show) show("\n");
  warn();

  const Runner& decoder = *generator_.model().decoder;
  TextGeneration result{.runtime = decoder.runtime(),
                        .device = decoder.device(),
                        .reused_tokens = writing.loop().reused(),
                        .pace = writing.pace(),
                        .seed = writing.seed(),
                        .warnings = progress_.warnings()};
  for (const TokenRow& row : writing.loop().rows()) {
    result.texts.push_back({.text = std::string(writing.shown(result.texts.size())),
                            .ids = {row.new_ids().begin(), row.new_ids().end()},
                            .prompt_tokens = row.source.empty() ? row.prompt_length : std::ssize(row.source),
                            .ending = row.ending,
                            .language = language_of(generator_.config(), std::span(row.ids).first(row.prompt_length))});
  }
  return result;
}

}  // namespace burnish
