#pragma once

#include <map>
#include <string>

namespace burnish {

/// What an artifact holds beside its model. A release may ignore any of it, and none of it changes an answer beyond
/// rounding.
struct Hints {
  /// What it was compiled for, as `--device` spells it. Empty for the CPU.
  std::string device;
  /// Compiled kernels, each named by its architecture and a hash of its source.
  std::map<std::string, std::string> code;
  /// As in `Tuning`.
  std::map<std::string, std::string> winners;

  bool empty() const { return device.empty() && code.empty() && winners.empty(); }
};

}  // namespace burnish
