#pragma once

// Rows of a table as examples of tokens, by the `tokenizer` in that folder.

#include <span>

#include "flows/workflow.h"
#include "workflow/host/host.h"

namespace burnish::flows {

/// A text or a pair, with a class. Each batch is padded to its own longest row, but the one to time to the longest of
/// all, as Olive's is.
void write_labelled_texts(Host& host, const DataConfig& config, std::span<const Field> rows,
                          const std::filesystem::path& tokenizer, const std::filesystem::path& folder);

/// For a language model: each token is labelled with itself, and padding with -100.
void write_passages(Host& host, const DataConfig& config, std::span<const Field> rows,
                    const std::filesystem::path& tokenizer, const std::filesystem::path& folder);

}  // namespace burnish::flows
