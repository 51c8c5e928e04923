#include "base/shared_library.h"

#include <dlfcn.h>

#include "base/error.h"

namespace burnish {

SharedLibrary::SharedLibrary(std::filesystem::path path)
    : path_(std::move(path)), handle_(dlopen(path_.c_str(), RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ == nullptr) fail("cannot load the library {}", dlerror());
}

void* SharedLibrary::address_of(const char* name) const {
  void* address = dlsym(handle_, name);
  if (address == nullptr) fail("the library '{}' has no function {}", path_, name);
  return address;
}

std::filesystem::path own_binary() {
  Dl_info found{};
  dladdr(reinterpret_cast<void*>(&own_binary), &found);
  // An executable is known by the name that it was started with.
  const std::filesystem::path named = found.dli_fname != nullptr ? found.dli_fname : "";
  std::error_code absent;
  return std::filesystem::canonical(named.extension() == ".so" ? named : "/proc/self/exe", absent);
}

}  // namespace burnish
