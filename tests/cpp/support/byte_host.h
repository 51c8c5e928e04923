#pragma once

#include "workflow/host/host.h"

namespace burnish {

/// Gives a token for each byte.
class ByteHost : public Host {
 public:
  bool can_tokenize() override { return true; }
  std::vector<Tokens> tokenize(const std::string& /*tokenizer_json*/, const std::vector<TextSample>& texts,
                               const TextSettings& settings) override {
    std::vector<Tokens> rows;
    for (const auto& [first, second] : texts) {
      Tokens& row = rows.emplace_back();
      for (const unsigned char byte : (first + second.value_or("")).substr(0, settings.max_length)) {
        row.type_ids.push_back(row.ids.size() < first.size() ? 0 : 1);
        row.ids.push_back(byte <= last_known ? byte : 0);
      }
    }
    return rows;
  }

  /// Any later byte becomes token 0.
  int last_known = 255;
};

}  // namespace burnish
