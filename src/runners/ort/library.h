#pragma once

#include <onnxruntime_c_api.h>

#include <filesystem>
#include <memory>
#include <string>

namespace burnish::ort {

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

/// One build of ONNX Runtime, with its environment. It stays loaded for the life of the process.
class Library {
 public:
  /// Fails when the file cannot be loaded, or is too old.
  static const Library& load(const std::filesystem::path& path);

  const OrtApi* operator->() const { return api_; }
  const std::string& version() const { return version_; }
  OrtEnv* environment() const { return environment_; }
  OrtAllocator* allocator() const { return allocator_; }

  /// Fails with the message of a status that is not null.
  void check(OrtStatus* status) const;

  /// Calls a function whose last parameter receives its result.
  template <class Result, class Function, class... Args>
  Result get(Function function, Args... arguments) const {
    Result result{};
    check(function(arguments..., &result));
    return result;
  }

  /// The same, for a result that `release` frees.
  template <class T, class Function, class... Args>
  Owned<T> make(void (*release)(T*), Function function, Args... arguments) const {
    return {get<T*>(function, arguments...), release};
  }

  /// The same, for text, which the function puts in memory from `allocator()`.
  template <class Function, class... Args>
  std::string get_text(Function function, Args... arguments) const {
    return take_text(get<char*>(function, arguments..., allocator_));
  }
  std::string take_text(char* allocated) const;

 private:
  explicit Library(const std::filesystem::path& path);

  const OrtApi* api_;
  std::string version_;
  OrtEnv* environment_;
  OrtAllocator* allocator_;
};

}  // namespace burnish::ort
