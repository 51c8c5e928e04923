#pragma once

#include <string>
#include <vector>

#include "flows/drafts/draft.h"
#include "workflow/job/project.h"

namespace burnish::flows {

/// An input stage's MODEL, as the config asks for it. It reads no weight.
Project load_input(Host& host, const Stage& stage, const std::filesystem::path& model, Progress& progress);

/// `warnings` gets what the config asks of the input model in vain.
Draft load_draft(Host& host, const Stage& stage, Progress& progress, std::vector<std::string>& warnings);

}  // namespace burnish::flows
