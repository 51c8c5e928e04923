#pragma once

#include "workflow/sessions/session.h"

namespace burnish {

/// An ONNX file on ONNX Runtime. Each provider gets the settings that lie beside the file, or else those that its
/// target always needs; the options in `ort` win over both. With no providers named, it is the one that the file was
/// written for. Fails on a provider that would compute the file wrongly.
Session open_file_on_providers(const Source& source, OrtOptions ort);

}  // namespace burnish
