#include "runtime/gpu/code.h"

#include <algorithm>
#include <memory>

#include "base/error.h"
#include "runtime/gpu/drivers/libraries.h"
#include "runtime/kept_results.h"

namespace burnish::gpu {
namespace {

/// NVRTC and hipRTC have the same functions, under two prefixes.
class Compiler {
 public:
  Compiler(const SharedLibrary& library, const std::string& prefix, const std::string& binary) {
    const auto find = [&]<class F>(F*& function, const std::string& name) {
      function = library.function<F>((prefix + name).c_str());
    };
    find(create_, "CreateProgram");
    find(destroy_, "DestroyProgram");
    find(compile_, "CompileProgram");
    find(log_size_, "GetProgramLogSize");
    find(log_, "GetProgramLog");
    find(binary_size_, "Get" + binary + "Size");
    find(binary_, "Get" + binary);
    int (*get_version)(int*, int*) = nullptr;
    find(get_version, "Version");
    int major = 0;
    int minor = 0;
    get_version(&major, &minor);
    version_ = text("{} {}.{}", prefix, major, minor);
  }

  const std::string& version() const { return version_; }

  Compiled compile(const std::string& source, const std::vector<std::string>& options) const {
    void* program = nullptr;
    if (create_(&program, source.c_str(), "kernel", 0, nullptr, nullptr) != 0) fail("{} does not start", version_);
    const std::shared_ptr<void> owner(program, [this](void* own) { destroy_(&own); });
    std::vector<const char*> words(options.size());
    std::ranges::transform(options, words.begin(), &std::string::c_str);
    const bool compiled = compile_(program, static_cast<int>(words.size()), words.data()) == 0;
    const auto read = [&](auto size_of, auto copy) {
      size_t size = 0;
      std::string bytes(size_of(program, &size) == 0 ? size : 0, '\0');
      if (!bytes.empty()) copy(program, bytes.data());
      return bytes;
    };
    std::string log = read(log_size_, log_);
    std::erase(log, '\0');
    if (!compiled) fail("{} cannot compile a kernel with {}: {:.2000}", version_, options.front(), log);
    return {read(binary_size_, binary_), std::move(log)};
  }

 private:
  int (*create_)(void**, const char*, const char*, int, const char* const*, const char* const*) = nullptr;
  int (*destroy_)(void**) = nullptr;
  int (*compile_)(void*, int, const char* const*) = nullptr;
  int (*log_size_)(void*, size_t*) = nullptr;
  int (*log_)(void*, char*) = nullptr;
  int (*binary_size_)(void*, size_t*) = nullptr;
  int (*binary_)(void*, char*) = nullptr;
  std::string version_;
};

const Compiler& compiler_for(Api api) {
  if (api == Api::kCuda) {
    static const Compiler kNvrtc(
        load_vendor_library({"libnvrtc.so.13", "libnvrtc.so.12"}, "`pip install nvidia-cuda-nvrtc` brings it",
                            "libnvrtc-builtins.so."),
        "nvrtc", "CUBIN");
    return kNvrtc;
  }
  static const Compiler kHiprtc(load_vendor_library({"libhiprtc.so.7", "libhiprtc.so.6"}, "it is a part of ROCm"),
                                "hiprtc", "Code");
  return kHiprtc;
}

std::vector<std::string> options_for(const Target& target) {
  if (target.api == Api::kHip) {
    return {"--offload-arch=" + target.arch, "-O3", "-Rpass-analysis=kernel-resource-usage"};
  }
  const bool has_wgmma = target.compute_capability() == 90;
  return {text("--gpu-architecture={}{}", target.arch, has_wgmma ? "a" : ""), "-w", "--ptxas-options=-v"};
}

}  // namespace

std::string code_name(const Target& target, const Source& source) {
  return text("{}/{}", target.arch, digest_of_text(source.for_api(target.api)));
}

void check_compiler(Api api) { compiler_for(api); }

Compiled compile(const Target& target, const Source& source) {
  return compiler_for(target.api).compile(source.for_api(target.api), options_for(target));
}

std::string compile_once(const Target& target, const Source& source) {
  const std::string key =
      text("{} {} {}", compiler_for(target.api).version(), join(options_for(target)), code_name(target, source));
  if (std::optional<std::string> kept = recall_result(kKeptCode, key)) return *std::move(kept);
  std::string binary = compile(target, source).binary;
  keep_result(kKeptCode, key, binary);
  return binary;
}

}  // namespace burnish::gpu
