// libFuzzer's entry point, for the target that BURNISH_FUZZ_TARGET names. tools/fuzz.py runs it.
#include <cstdint>

#include "base/environment.h"
#include "base/error.h"
#include "fuzz/targets.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer names it.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  static const burnish::fuzz::Target kTarget =
      burnish::fuzz::targets().at(burnish::environment_variable("BURNISH_FUZZ_TARGET"));
  try {
    kTarget({reinterpret_cast<const char*>(bytes), size});
  } catch (const burnish::Error&) {
    return 0;
  }
  return 0;
}
