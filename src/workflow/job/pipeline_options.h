#pragma once

#include <optional>
#include <span>
#include <string>

#include "workflow/diffusion/geometry.h"
#include "workflow/job/subject.h"

namespace burnish {

/// The part that a lone ONNX file is, by its inputs. Those made up for any other model would be far too large for it.
std::optional<std::string> diffusion_part_like(const Signature& signature);

Signatures signatures_of(std::span<const Subject> parts);

/// A pipeline, or a lone UNet or VAE.
bool is_diffusion_model(std::span<const Subject> parts);

/// As `share_out_options`, where any part's height or width gives all the others'.
void share_out_pipeline_options(std::span<Subject> parts, Progress& progress);

}  // namespace burnish
