#include "models/tokenizer/unknown_token.h"

#include <nlohmann/json.hpp>

namespace burnish::models {

std::optional<int64_t> unknown_token(const std::string& tokenizer_json) {
  // Not Json, whose ordered objects would take quadratic time to read a vocabulary.
  nlohmann::json document = nlohmann::json::parse(tokenizer_json, nullptr, false);
  if (!document.is_object() || !document["model"].is_object()) return std::nullopt;
  nlohmann::json& model = document["model"];
  const bool by_name = model["unk_token"].is_string() && model["vocab"].is_object();
  const nlohmann::json& id = by_name ? model["vocab"][model["unk_token"].get<std::string>()] : model["unk_id"];
  return id.is_number_integer() ? std::optional(id.get<int64_t>()) : std::nullopt;
}

}  // namespace burnish::models
