#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>

namespace burnish {

/// The text of a CTC model's likeliest id in each frame, as Wav2Vec2CTCTokenizer decodes it. Absent when `folder` has
/// no such tokenizer.
std::optional<std::string> ctc_text(std::span<const int64_t> ids, const std::filesystem::path& folder);

}  // namespace burnish
