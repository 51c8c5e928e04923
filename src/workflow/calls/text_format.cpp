#include "workflow/calls/text_format.h"

#include <nlohmann/json.hpp>

#include "base/folder.h"
#include "base/mapped_file.h"
#include "base/utf8.h"
#include "models/tokenizer/settings.h"

namespace burnish {
namespace {

using models::Config;

std::string find_template(const models::TokenizerSettings& tokenizer) {
  const std::filesystem::path& folder = tokenizer.folder();
  const std::filesystem::path file = folder / "chat_template.jinja";
  if (is_file(file)) return std::string(without_byte_order_mark(read_file(file)));
  const Config stored =
      tokenizer["chat_template"].otherwise(Config::read_if_present(folder / "chat_template.json")["chat_template"]);
  if (!stored.is_list()) return stored.string("");
  for (const Config& named : stored.items()) {
    if (named["name"].string() == "default") return named["template"].string();
  }
  return "";
}

void check_messages(const Json& messages) {
  if (!messages.is_array() || messages.empty()) fail("a conversation must be a list of at least one message");
  for (size_t index = 0; index < messages.size(); ++index) {
    const Json& message = messages[index];
    if (!message.is_object() || !message.value("role", Json()).is_string()) {
      fail("message {} must be an object with a 'role' and a 'content'", index + 1);
    }
    const Json content = message.value("content", Json());
    if (!content.is_string() && !content.is_array() && !message.contains("tool_calls")) {
      fail("message {} must have a text as its 'content'", index + 1);
    }
  }
}

}  // namespace

TextFormat::TextFormat(Host& host, const std::filesystem::path& folder)
    : host_(&host), codec_(host.open_codec(tokenizer_json(folder))) {
  const models::TokenizerSettings tokenizer(folder);
  template_ = find_template(tokenizer);
  for (const char* role :
       {"bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token"}) {
    if (const auto token = tokenizer.special_token(role)) special_tokens_[role] = token->content;
  }
}

void TextFormat::need_chat_template() const {
  if (!has_chat_template())
    fail("the model has no chat template, so it holds no conversation; generate continues a text");
}

TokenIds TextFormat::encode_chat(const Json& messages, bool open_reply, const std::string& variables) const {
  need_chat_template();
  check_messages(messages);
  Json all = {{"tools", nullptr}, {"documents", nullptr}, {"add_generation_prompt", open_reply}};
  for (const auto& [role, content] : special_tokens_) all[role] = content;
  all.update(parse_json(variables));
  all["messages"] = messages;
  std::string document;
  try {
    document = all.dump();
  } catch (const Json::type_error&) {
    fail("the conversation is not UTF-8");
  }
  // The template writes any special tokens itself.
  return codec_->encode(host_->render_template(template_, document), /*add_special_tokens=*/false);
}

}  // namespace burnish
