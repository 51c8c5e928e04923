#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/dtype.h"
#include "base/format.h"
#include "runtime/gpu/target.h"

namespace burnish::gpu {

constexpr int kUsualThreads = 256;

/// One kernel, in the dialect that kernels/dialect_*.cl define. Its entry point is `run`. No source depends on the
/// sizes that change between calls, so all of a model's can be compiled before it runs.
struct Source {
  /// Of kernels/, without their extension, in order.
  std::vector<std::string_view> files;
  int threads = kUsualThreads;
  int shared_bytes = 0;
  /// How many blocks should fit on one processor, which limits their registers.
  int resident_blocks = 1;
  std::string definitions;
  /// What follows the files.
  std::string generated;

  template <class Value>
  Source& define(std::string_view name, const Value& value) {
    if constexpr (std::is_same_v<Value, bool>) return define(name, value ? 1 : 0);
    definitions += text("#define {} {}\n", name, value);
    return *this;
  }

  /// Equal for equal sources.
  std::string identity() const;

  /// All of it, after the text of a dialect.
  std::string in_dialect(std::string_view dialect) const;
  std::string for_api(Api api) const;
};

/// Changes with any of the kernels' files.
std::string kernels_version();

/// The dialect's name for a type. Fails for one that it lacks.
std::string_view type_name(DType dtype);

/// The dialect's name for so many bytes that are only moved.
std::string_view unit_name(int64_t bytes);

/// Whether kernels compute with this type.
inline bool is_device_float(DType dtype) { return dtype == DType::kFloat32 || dtype == DType::kFloat16; }

/// An expression that has just these bits.
std::string literal(float number);

}  // namespace burnish::gpu
