#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace burnish::models {

/// The id that a tokenizer.json gives to what its vocabulary lacks. One that can spell any bytes has none.
std::optional<int64_t> unknown_token(const std::string& tokenizer_json);

}  // namespace burnish::models
