#include "runtime/gpu/drivers/cublas.h"

#include <array>

#include "base/error.h"
#include "runtime/gpu/drivers/libraries.h"

namespace burnish::gpu {
namespace {

// These are cuBLASLt's own.
enum Type : int { kFloat32 = 0, kFloat16 = 2, kSumsInFloat32 = 68 };
enum Setting : int { kTransposeFirst = 3, kEpilogue = 7, kBiasPointer = 8 };
enum Preference : int { kWorkspaceBytes = 1, kReductions = 3 };
constexpr int kAddsBias = 4;
constexpr int kReducesInFloat32 = 2;

struct Suggestion {
  std::array<uint64_t, 8> algorithm;
  std::array<uint64_t, 4> estimates;
};

class Library {
 public:
  /// Null where it is missing.
  static Library* find() {
    static Library* const kFound = []() -> Library* {
      try {
        return new Library(load_vendor_library({"libcublasLt.so.13", "libcublasLt.so.12"}, ""));
      } catch (const Error&) {
        return nullptr;
      }
    }();
    return kFound;
  }

  template <class... Values>
  int status_of(const std::string& name, Values... values) const {
    return library_.function<int(Values...)>(("cublasLt" + name).c_str())(values...);
  }

  template <class... Values>
  void call(const std::string& name, Values... values) const {
    if (const int status = status_of(name, values...); status != 0) fail("cublasLt{} failed with {}", name, status);
  }

  template <class... Values>
  Memory create(const std::string& kind, Values... values) const {
    void* made = nullptr;
    call(kind + "Create", &made, values...);
    return {made, [this, kind](void* own) { status_of(kind + "Destroy", own); }};
  }

  /// The device must be this thread's. Null where the library does not start there.
  void* handle_for(const Device& device) {
    const std::scoped_lock lock(mutex_);
    const auto [place, added] = handles_.try_emplace(&device);
    if (added && status_of("Create", &place->second) != 0) place->second = nullptr;
    return place->second;
  }

 private:
  explicit Library(SharedLibrary library) : library_(std::move(library)) {}

  SharedLibrary library_;
  std::mutex mutex_;
  std::map<const Device*, void*> handles_;
};

}  // namespace

// Its matrices are column-major, so it computes the transposed product.
std::function<void(Stream&)> cublas_product(Device& device, Stream& stream, const VendorProduct& product, int rank) {
  Library* const library = device.facts().target.api == Api::kCuda ? Library::find() : nullptr;
  if (library == nullptr) return nullptr;
  const auto set = [&](const char* name, const Memory& object, int which, auto value) {
    library->call(name, object.get(), which, &value, sizeof(value));
  };
  const Memory operation = library->create("MatmulDesc", kSumsInFloat32, kFloat32);
  set("MatmulDescSetAttribute", operation, kTransposeFirst, 1);
  if (product.bias != nullptr) {
    set("MatmulDescSetAttribute", operation, kEpilogue, kAddsBias);
    set("MatmulDescSetAttribute", operation, kBiasPointer, product.bias);
  }
  const auto matrix = [&](int64_t height, int64_t width) {
    return library->create("MatrixLayout", product.dtype == DType::kFloat16 ? kFloat16 : kFloat32, height, width,
                           height);
  };
  const Memory right = matrix(product.depth, product.columns);
  const Memory left = matrix(product.depth, product.rows);
  const Memory out = matrix(product.columns, product.rows);
  const Memory wishes = library->create("MatmulPreference");
  set("MatmulPreferenceSetAttribute", wishes, kWorkspaceBytes, kVendorWorkspaceBytes);
  set("MatmulPreferenceSetAttribute", wishes, kReductions, kReducesInFloat32);

  void* handle = nullptr;
  std::vector<Suggestion> suggestions(rank + 1);
  int count = 0;
  stream.lend([&](void*) {
    handle = library->handle_for(device);
    if (handle == nullptr) return;
    library->status_of("MatmulAlgoGetHeuristic", handle, operation.get(), right.get(), left.get(), out.get(), out.get(),
                       wishes.get(), rank + 1, suggestions.data(), &count);
  });
  if (count <= rank) return nullptr;
  return [=, algorithm = suggestions.back().algorithm](Stream& on) {
    const float one = 1;
    const float residual_share = product.residual != nullptr ? 1 : 0;
    on.lend([&](void* native) {
      library->call("Matmul", handle, operation.get(), &one, product.right, right.get(), product.left, left.get(),
                    &residual_share, product.residual != nullptr ? product.residual : product.out, out.get(),
                    product.out, out.get(), &algorithm, product.workspace, kVendorWorkspaceBytes, native);
    });
  };
}

}  // namespace burnish::gpu
