#include "runtime/gpu/target.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/error.h"

namespace burnish::gpu {
namespace {

constexpr std::array<std::string_view, 3> kApis = {"cuda", "hip", "opencl"};

std::optional<int> number_in(std::string_view digits) {
  int number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
  return error == std::errc() && end == digits.end() && number >= 0 ? std::optional(number) : std::nullopt;
}

}  // namespace

std::string to_string(Api api) { return std::string(kApis[static_cast<size_t>(api)]); }

std::optional<DeviceName> parse_device(std::string_view name) {
  if (name.empty() || name == "cpu") return std::nullopt;
  const size_t colon = name.find(':');
  const auto* api = std::ranges::find(kApis, name.substr(0, colon));
  const std::optional<int> index = colon == std::string_view::npos ? 0 : number_in(name.substr(colon + 1));
  if (api == kApis.end() || !index) {
    fail("the engine has no device '{}'; its devices are: cpu, {}, and others of a kind by number, as in cuda:1", name,
         join(kApis));
  }
  return DeviceName{static_cast<Api>(api - kApis.begin()), *index};
}

std::string to_string(TileForm form) {
  constexpr std::array kNames = {"plain", "mma", "wgmma", "mfma", "wmma"};
  return kNames[static_cast<size_t>(form)];
}

int team_lanes(TileForm form) { return form == TileForm::kPlain ? 16 : form == TileForm::kMfma ? 64 : 32; }

int Target::compute_capability() const { return arch.starts_with("sm_") ? number_in(arch.substr(3)).value_or(0) : 0; }

std::vector<TileForm> Target::matrix_forms() const {
  if (compute_capability() == 90) return {TileForm::kWgmma, TileForm::kMma};
  if (compute_capability() >= 80) return {TileForm::kMma};
  if (arch == "gfx908" || arch == "gfx90a" || arch.starts_with("gfx94") || arch.starts_with("gfx95")) {
    return {TileForm::kMfma};
  }
  // RDNA 4 lays out its operands in another way.
  if (arch.starts_with("gfx110") || arch.starts_with("gfx115")) return {TileForm::kWmma};
  return {};
}

int Target::shared_bytes() const {
  const int capability = compute_capability();
  if (capability == 90 || capability == 100 || capability == 103) return 227 << 10;
  if (capability == 80 || capability == 87) return 163 << 10;
  if (capability > 80) return 99 << 10;
  return capability >= 70 || api == Api::kHip ? 64 << 10 : 48 << 10;
}

}  // namespace burnish::gpu
