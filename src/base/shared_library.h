#pragma once

#include <filesystem>

namespace burnish {

/// A library that is loaded at run time, with its symbols kept to itself. It is never unloaded, as its threads and
/// the memory that it handed out may outlive any object of ours.
class SharedLibrary {
 public:
  /// A bare file name is looked for where the system keeps its libraries.
  explicit SharedLibrary(std::filesystem::path path);

  /// Fails when the library has no such symbol.
  template <class Function>
  Function* function(const char* name) const {
    return reinterpret_cast<Function*>(address_of(name));
  }

 private:
  void* address_of(const char* name) const;

  std::filesystem::path path_;
  void* handle_;
};

/// The executable or library that Burnish's own code was loaded from.
std::filesystem::path own_binary();

}  // namespace burnish
