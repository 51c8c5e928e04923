#include "runtime/gpu/source.h"

#include <array>
#include <bit>
#include <map>

#include "base/error.h"
#include "base/hash.h"

namespace burnish::gpu {
namespace {

const std::map<std::string_view, std::string_view>& files() {
  static const std::map<std::string_view, std::string_view> kFiles = {
#include "gpu_kernels.inc"
  };
  return kFiles;
}

std::string_view file_named(std::string_view stem) { return files().at(text("{}.cl", stem)); }

}  // namespace

std::string Source::identity() const {
  return text("{} {} {} {}\n{}{}", join(files, " "), threads, shared_bytes, resident_blocks, definitions, generated);
}

std::string Source::in_dialect(std::string_view dialect) const {
  std::string whole = text("#define THREADS {}\n#define SHARED_BYTES {}\n#define RESIDENT_BLOCKS {}\n{}{}{}", threads,
                           shared_bytes, resident_blocks, definitions, dialect, file_named("common"));
  for (const std::string_view file : files) whole += file_named(file);
  return whole + generated;
}

std::string Source::for_api(Api api) const { return in_dialect(file_named(text("dialect_{}", api))); }

std::string kernels_version() {
  uint64_t hash = 0;
  for (const auto& [name, contents] : files()) hash = hash_text(contents, hash);
  return text("{:016x}", hash);
}

std::string_view type_name(DType dtype) {
  switch (dtype) {
    case DType::kFloat32: return "f32";
    case DType::kFloat16: return "f16";
    case DType::kInt64: return "long";
    case DType::kInt32: return "int";
    case DType::kBool:
    case DType::kUint8: return "uchar";
    default: fail("the GPU's kernels have no type {}", dtype);
  }
}

std::string_view unit_name(int64_t bytes) {
  constexpr std::array kNames = {"uchar", "ushort", "uint", "ulong", "Chunk"};
  return kNames.at(std::countr_zero(static_cast<uint64_t>(bytes)));
}

std::string literal(float number) { return text("float_of_bits({:#x}u)", std::bit_cast<uint32_t>(number)); }

}  // namespace burnish::gpu
