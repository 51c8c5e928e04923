#include "workflow/devices/hung_device.h"

#include <algorithm>
#include <array>

#include "base/process.h"

namespace burnish {
namespace {

constexpr auto kWordsOfDrivers = std::to_array<std::string_view>({
    "887A0005",
    "887A0006",
    "887A0007",  // DirectX: the device was removed, hung or was reset.
    "GPU Hang",
    "the launch timed out",  // ROCm, and both it and CUDA.
    "VK_ERROR_DEVICE_LOST",
    "device lost",
    "Device lost",
});

}  // namespace

std::optional<std::string> explain_hang(const Error& failure) {
  const std::string_view message = failure.what();
  const bool timed_out = dynamic_cast<const Timeout*>(&failure) != nullptr;
  if (!timed_out && std::ranges::none_of(kWordsOfDrivers, [&](auto words) { return message.contains(words); })) {
    return std::nullopt;
  }
  return text(
      "the device hung ({}). Windows' GPU timeout (TDR) resets a GPU whose work takes over 2 seconds, under WSL2 too, "
      "and that says nothing against the model: raise TdrDelay in the registry, or take fp16 or smaller sizes{}",
      message, timed_out ? ", or allow a slow provider a longer --timeout" : "");
}

}  // namespace burnish
