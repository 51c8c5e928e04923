#pragma once

// What to say of an ONNX file on a provider that it does not suit. Providers are under their full names.
#include "workflow/devices/device.h"

namespace burnish {

constexpr std::string_view kEngineAdvice = "device=\"cpu\" (--device cpu) runs it on Burnish's engine";

/// In place of `message`, with which ONNX Runtime failed to load or run the file: the node at fault, and the provider
/// that the file is for. Empty when neither the settings nor the tables explain it.
std::string explain_failure(const std::filesystem::path& file, const std::optional<StoredSettings>& stored,
                            const std::string& provider, const std::string& message);

/// Fails where the tables say that the provider would run the file, and give wrong answers.
void refuse_wrong_answers(const std::filesystem::path& file, const std::optional<StoredSettings>& stored,
                          const std::string& provider);

}  // namespace burnish
