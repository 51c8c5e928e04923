#pragma once

#include <map>
#include <string>

#include "runtime/gpu/source.h"

namespace burnish::gpu {

/// Binaries, each by its `code_name`.
using StoredCode = std::map<std::string, std::string>;

/// Differs for any two sources or architectures, so code cannot go stale.
std::string code_name(const Target& target, const Source& source);

/// Fails, naming the library that was looked for, where that compiler is missing.
void check_compiler(Api api);

struct Compiled {
  std::string binary;
  /// What the compiler said, with the registers and spills of the kernel.
  std::string log;
};

/// With NVRTC or hipRTC, which need no GPU.
Compiled compile(const Target& target, const Source& source);

/// The same binary, from the user's cache where this compiler has made it before.
std::string compile_once(const Target& target, const Source& source);

}  // namespace burnish::gpu
