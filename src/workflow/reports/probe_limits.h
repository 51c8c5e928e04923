#pragma once

// How far a result's answers on its stored probes may stray when it runs somewhere else.
#include <optional>
#include <string>

#include "workflow/reports/report.h"

namespace burnish {

/// Another CPU rounds other activations the other way, which gives an error of about the same size.
constexpr double kMarginOfAnotherCpu = 3;

/// In the report of a model whose probes' answers nothing but Burnish can give again.
constexpr const char* kRandomnessNote = "For the check, random operators gave the same stored values in every model.";

/// For an output of a lossy candidate, from its `probe_errors`. With `first_on_device` those are from the emulator.
double allowed_probe_error(const Candidate& candidate, const std::string& output, bool first_on_device);

/// For a pipeline's seeded picture, from the loss that it had when it was written, if that was measured.
double allowed_picture_loss(std::optional<double> recorded);

}  // namespace burnish
