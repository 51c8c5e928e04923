#pragma once

// A folder that PEFT saved a LoRA adapter in.
#include <filesystem>
#include <string>
#include <vector>

#include "base/json.h"
#include "models/checkpoint.h"
#include "models/weights.h"

namespace burnish::models {

constexpr const char* kAdapterConfig = "adapter_config.json";

/// Fails when the folder has no adapter, or one of a kind that cannot be merged. Needs no weights.
void check_adapter(const std::filesystem::path& adapter);

/// Makes the weights those of the model with the adapter. Must come before any tensor is tied or taken.
void merge_adapter(const std::filesystem::path& adapter, Weights& weights);

/// A base model's config.json, with the class, the labels and the size of vocabulary that the adapter was trained with.
Json adapted_config(const std::filesystem::path& config_file, const std::filesystem::path& adapter);

/// A checkpoint's side files, with that config, and with the adapter's tokenizer and settings where it has any. Empty
/// when they are just the checkpoint's.
std::vector<SideFile> adapted_side_files(const std::filesystem::path& folder, const std::filesystem::path& adapter);

}  // namespace burnish::models
