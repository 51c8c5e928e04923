#pragma once

// A few made-up calls with their right answers, which travel with a result so that `verify` can check it anywhere.
#include <filesystem>
#include <span>
#include <vector>

#include "workflow/calls/batch.h"

namespace burnish {

constexpr const char* kProbesFile = "probes.npz";

struct AnsweredProbe {
  Batch inputs;
  std::vector<NamedTensor> outputs;
};

/// Whether `next` is small enough to be stored after `kept`.
bool has_room(std::span<const AnsweredProbe> kept, const AnsweredProbe& next);

/// The arrays are named as in "0.input.input_ids" and "0.output.logits".
void write_probes(std::span<const AnsweredProbe> probes, const std::filesystem::path& path);
std::vector<AnsweredProbe> read_probes(const std::filesystem::path& path);

}  // namespace burnish
