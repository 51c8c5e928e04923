#pragma once

// What other programs need to be told of a folder. These read and change the files that are staged in it.
#include <cstdint>
#include <string_view>

#include "workflow/job/project.h"

namespace burnish {

constexpr const char* kGenaiConfigFile = "genai_config.json";

/// Whether it is a decoder with a cache, in one file, for a target that onnxruntime-genai has.
bool suits_genai(const Project& project);

/// Does nothing unless the project `suits_genai`, and its model.onnx and config.json are staged.
void stage_genai_config(const Project& project, OutputFolder& output);
/// That file's contents, by the configs in `folder`.
std::string genai_config(const Subject& subject, const std::filesystem::path& folder);

/// Says what to set in Optimum, for a decoder whose cache has another shape than Optimum guesses.
void note_cache_shape(const Project& project, Report& report);

void set_pad_token(int64_t id, OutputFolder& output);

/// Names the precision and the data files in config.json, and copies the chat template to where transformers.js looks.
void announce_to_transformers_js(std::string_view dtype, OutputFolder& output);

}  // namespace burnish
