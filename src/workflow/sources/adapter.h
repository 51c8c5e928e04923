#pragma once

#include <filesystem>
#include <string>

#include "workflow/sources/source.h"

namespace burnish {

/// The checkpoint with a PEFT adapter, named by its folder or its hub id. An empty name leaves the source as it is.
Source with_adapter(Host& host, Source source, const std::string& adapter);

/// Whether the folder has an adapter, and no model's weights.
bool holds_only_adapter(const std::filesystem::path& folder);

struct BaseModel {
  std::string name;
  std::string revision;
};

/// The MODEL that an adapter says it was trained on.
BaseModel base_model_of(const std::filesystem::path& adapter);

}  // namespace burnish
