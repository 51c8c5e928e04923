#pragma once

// What the terminal and the page say of a result for a target other than the CPU.
#include <span>
#include <string>
#include <vector>

#include "workflow/reports/report.h"

namespace burnish {

struct Fact {
  std::string label;
  std::string words;
};

/// What ran where, how to finish the check, and the settings that are needed. None for the CPU.
std::vector<Fact> device_facts(const Report& report);

/// What a candidate of one part has fused, what had to be taken out again, and where its nodes ran.
std::vector<Fact> operator_facts(const Candidate& candidate);

/// Such as "40 nodes on CUDAExecutionProvider; 3 on CPUExecutionProvider (2 Gather, 1 Shape)".
std::string describe_placement(std::span<const Placement> placement);

/// Such as "2 Gather, 1 Shape", or "nothing".
std::string describe_counts(const std::map<std::string, int64_t>& counts);

/// Such as "text_encoder as onnx, unet as onnx-fp16".
std::string describe_parts(const Candidate& whole);

/// Such as "256 x 256 pixels, 4 steps, seed 0".
std::string describe_picture(const PictureRequest& request);

/// As a POSIX shell reads it back.
std::string shell_word(const std::string& word);

}  // namespace burnish
