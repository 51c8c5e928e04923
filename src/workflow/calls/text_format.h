#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>

#include "base/json.h"
#include "pipelines/tokens/rules.h"
#include "workflow/host/host.h"

namespace burnish {

/// A model's way between text and ids: its tokenizer and its chat template. Threads may share one.
class TextFormat {
 public:
  /// Fails when the folder has no tokenizer. The host must outlive this.
  TextFormat(Host& host, const std::filesystem::path& folder);

  /// With the special tokens that the tokenizer adds to any text.
  TokenIds encode(const std::string& words) const { return codec_->encode(words, /*add_special_tokens=*/true); }
  /// Without special tokens.
  std::string decode(std::span<const int64_t> ids) const { return codec_->decode(ids, /*skip_special_tokens=*/true); }

  bool has_chat_template() const { return !template_.empty(); }
  /// Fails when it has none.
  void need_chat_template() const;
  /// `messages` is a list of objects with a "role" and a "content". An open reply ends with the start of the
  /// assistant's turn. `variables` is a JSON object of more for the template, such as "tools".
  TokenIds encode_chat(const Json& messages, bool open_reply = true, const std::string& variables = "{}") const;

 private:
  Host* host_;
  std::unique_ptr<TextCodec> codec_;
  std::string template_;
  /// By names such as "bos_token".
  std::map<std::string, std::string> special_tokens_;
};

}  // namespace burnish
