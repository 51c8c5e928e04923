#pragma once

// The samples of a language model, as tokens.
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "ir/signature.h"
#include "measure/dialogue_file.h"
#include "workflow/calls/text_format.h"

namespace burnish {

struct LanguageText {
  /// At least one, and none is empty.
  std::vector<Tokens> tokens;
  std::string description;
  /// They are not random.
  bool realistic = true;
};

class LanguageReader {
 public:
  /// `folder` may be empty, or have no tokenizer. The host must outlive this.
  LanguageReader(Host& host, const Signature& signature, const std::filesystem::path& folder);

  /// The most tokens that the model takes.
  int64_t context() const { return context_; }

  /// Passages and dialogues; or random tokens, where there is no tokenizer that suits the model.
  LanguageText built_in() const;
  /// Absent for arrays that hold caches too.
  std::optional<LanguageText> read(const DataSource& data) const;

 private:
  LanguageText random_tokens() const;
  std::vector<int64_t> encode(const DialogueRow& row) const;
  /// Cuts `ids` to the length of a sample, and checks them.
  void add(std::vector<int64_t> ids, LanguageText& samples) const;
  LanguageText read_rows(const std::vector<DialogueRow>& rows) const;
  LanguageText read_ids(const std::vector<NamedTensor>& arrays) const;

  std::optional<TextFormat> format_;
  /// Why there is no format.
  std::string obstacle_;
  std::optional<int64_t> vocabulary_;
  int64_t context_;
  int64_t longest_;
};

}  // namespace burnish
