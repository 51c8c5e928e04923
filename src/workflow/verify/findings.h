#pragma once

// What `verify` finds in the same way of a folder and of two models.
#include <optional>
#include <string>

#include "base/error.h"
#include "base/function_ref.h"
#include "workflow/verify/venue.h"

namespace burnish {

/// Sets the mismatch when the weights of an engine file are not those that were written.
bool has_sound_weights(const Source& source, Verification& result);

Verification::Side side_of(std::string model, const Venue& venue, const Runner& runner);

/// Its message, and where a device hung, what that means.
std::string failure_on(const Venue& venue, const Error& error);

/// Does `work`. Where `venue` is a device, a failure there is the answer and not bad input, and becomes the mismatch.
void attempt_on(const Venue& venue, const std::string& part, Verification& result, FunctionRef<void()> work);

/// Makes the same picture with the parts of `venue`, whose configs and tokenizers are in `folder`, and sets the
/// mismatch, unless there is one, where its loss is past `limit`.
void compare_picture(Host& host, const Venue& venue, const std::filesystem::path& folder, const Picture& expected,
                     double limit, Verification& result, Progress& progress);

/// Sets `verified_on_device`, and warns where that is false for want of the device. `sides` are those of `venue`.
void conclude_on_device(const Venue& venue, std::span<const Verification::Side> sides, bool answers_were_checked,
                        Verification& result, Progress& progress);

}  // namespace burnish
