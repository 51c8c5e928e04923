#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace burnish {

/// The flags that only `compile` has.
struct CompileOptions {
  std::string device = "cpu";
  bool emits_library = false;
  bool tunes = false;
  /// The sizes to tune at, as in `BenchOptions`.
  std::map<std::string, std::vector<int64_t>> sweep;
};

}  // namespace burnish
