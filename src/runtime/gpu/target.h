#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace burnish::gpu {

enum class Api : uint8_t { kCuda, kHip, kOpenCl };

/// "cuda", "hip" or "opencl".
std::string to_string(Api api);

/// A device as users name it, such as "cuda" or "hip:1".
struct DeviceName {
  Api api;
  int index = 0;
};

/// Absent for "cpu" and for no name. Fails, listing the devices, on any other that is not a GPU's.
std::optional<DeviceName> parse_device(std::string_view name);

/// The forms of the tile primitive.
enum class TileForm : uint8_t { kPlain, kMma, kWgmma, kMfma, kWmma };

std::string to_string(TileForm form);

/// The threads that share a tile.
int team_lanes(TileForm form);

/// What kernels are compiled for. All that their sources depend on follows from it, so no device need be present.
struct Target {
  Api api;
  /// Such as "sm_90" or "gfx90a". Empty for OpenCL.
  std::string arch;

  /// The matrix instructions that it has for fp16, the most powerful first.
  std::vector<TileForm> matrix_forms() const;
  /// Of one block.
  int shared_bytes() const;
  /// 90 for sm_90, and zero for any other vendor's.
  int compute_capability() const;
};

}  // namespace burnish::gpu
