// A file is a zip archive with one folder. There, data.pkl describes each tensor as a view of a storage in data/.
#include "formats/pytorch.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <string_view>
#include <vector>

#include "base/arithmetic.h"
#include "base/error.h"
#include "formats/pickle.h"
#include "formats/zip.h"
#include "ir/piecewise.h"

namespace burnish {
namespace {

using enum Pickled::Kind;

constexpr std::string_view kOrderedDict = "collections.OrderedDict";
constexpr std::string_view kTypedTensor = "torch._utils._rebuild_tensor_v2";
/// Of the newer element types, which have no class of storage.
constexpr std::string_view kUntypedTensor = "torch._utils._rebuild_tensor_v3";
constexpr std::string_view kParameter = "torch._utils._rebuild_parameter";
constexpr std::string_view kParameterWithState = "torch._utils._rebuild_parameter_with_state";
constexpr std::string_view kTensorWithState = "torch._tensor._rebuild_from_type_v2";
constexpr std::string_view kNames[] = {
    kOrderedDict,        kTypedTensor,     kUntypedTensor, kParameter,
    kParameterWithState, kTensorWithState, "torch.Tensor", "torch.storage.UntypedStorage"};

constexpr std::pair<std::string_view, DType> kTypes[] = {
    {"torch.FloatStorage", DType::kFloat32},       {"torch.HalfStorage", DType::kFloat16},
    {"torch.BFloat16Storage", DType::kBFloat16},   {"torch.DoubleStorage", DType::kFloat64},
    {"torch.LongStorage", DType::kInt64},          {"torch.IntStorage", DType::kInt32},
    {"torch.ShortStorage", DType::kInt16},         {"torch.CharStorage", DType::kInt8},
    {"torch.ByteStorage", DType::kUint8},          {"torch.BoolStorage", DType::kBool},
    {"torch.float8_e4m3fn", DType::kFloat8E4M3FN}, {"torch.float8_e4m3fnuz", DType::kFloat8E4M3FNUZ},
    {"torch.float8_e5m2", DType::kFloat8E5M2},     {"torch.float8_e5m2fnuz", DType::kFloat8E5M2FNUZ},
};

std::optional<DType> dtype_named(std::string_view name) {
  for (const auto& [spelling, dtype] : kTypes) {
    if (spelling == name) return dtype;
  }
  return std::nullopt;
}

bool is_allowed(std::string_view name) { return std::ranges::count(kNames, name) > 0 || dtype_named(name); }

/// Offsets and strides count elements.
struct View {
  std::string storage;
  DType dtype;
  int64_t offset;
  std::vector<int64_t> sizes;
  std::vector<int64_t> strides;

  auto operator<=>(const View&) const = default;
};

View view_of(const Pickled& value) {
  const bool is_parameter = value.kind == kCall && (value.text == kParameter || value.text == kParameterWithState);
  const Pickled& tensor = is_parameter ? value.arguments->at(0) : value;
  if (tensor.kind != kCall) fail("it is not a tensor");
  const bool has_state = tensor.text == kTensorWithState;
  const std::string& maker = has_state ? tensor.arguments->at(0).as_name() : tensor.text;
  if (maker != kTypedTensor && maker != kUntypedTensor) fail("it is not a tensor");
  // (storage, offset, sizes, strides, requires_grad, hooks, [dtype], [lazy negation and conjugation])
  const Pickled& arguments = has_state ? tensor.arguments->at(2) : *tensor.arguments;
  if (arguments.at(0).kind != kReference) fail("it has no storage");
  if (arguments.items.size() > (maker == kTypedTensor ? 6U : 7U)) fail("it is a lazily negated or conjugated view");
  // ("storage", class, key, device, size)
  const Pickled& storage = *arguments.at(0).arguments;
  const std::optional<DType> dtype = dtype_named((maker == kTypedTensor ? storage.at(1) : arguments.at(6)).as_name());
  if (!dtype) fail("it has no element type");
  return {storage.at(2).as_text(), *dtype, arguments.at(1).as_integer(), arguments.at(2).as_integers(),
          arguments.at(3).as_integers()};
}

// How many elements of the storage lie from the view's first to its last.
int64_t reach_of(const View& view) {
  if (view.sizes.size() != view.strides.size() || view.offset < 0 ||
      std::ranges::any_of(view.strides, [](int64_t stride) { return stride < 0; })) {
    fail("its offset or strides are damaged");
  }
  if (Extents(view.sizes).count() == 0) return 0;
  int64_t reach = 1;
  for (size_t axis = 0; axis < view.sizes.size(); ++axis) {
    reach = checked_add(reach, checked_multiply(view.sizes[axis] - 1, view.strides[axis]));
  }
  return reach;
}

bool is_contiguous(const View& view) {
  int64_t step = 1;
  for (size_t axis = view.sizes.size(); axis-- > 0; step *= view.sizes[axis]) {
    if (view.sizes[axis] != 1 && view.strides[axis] != step) return false;
  }
  return true;
}

// `span` is the stored elements from the view's first.
ConstantPtr gathered(const View& view, const ConstantPtr& span) {
  const std::byte* first = std::get<recipe::Stored>(span->recipe()).tensor.bytes();
  const int64_t size = byte_size(view.dtype, 1);
  const auto gather = [view, first, size](const Constant::Window& window, std::byte* target, int64_t stride) {
    for (int64_t column = 0; column < window.columns; ++column) {
      int64_t place = window.row * view.strides[0];
      for (int64_t axis = std::ssize(view.sizes) - 1, rest = window.column + column; axis > 0; --axis) {
        place += rest % view.sizes[axis] * view.strides[axis];
        rest /= view.sizes[axis];
      }
      for (int64_t row = 0; row < window.rows; ++row) {
        std::memcpy(target + (row * stride + column) * size, first + (place + row * view.strides[0]) * size, size);
      }
    }
  };
  return piecewise(view.dtype, Extents(view.sizes), {span}, gather);
}

class Archive {
 public:
  explicit Archive(std::shared_ptr<const MappedFile> file) : file_(std::move(file)) {
    for (ZipEntry& entry : read_zip(*file_)) {
      std::string name = entry.name.substr(entry.name.find('/') + 1);
      entries_[std::move(name)] = std::move(entry);
    }
    if (entries_.contains("byteorder") && contents("byteorder") != "little") fail("its numbers are big-endian");
  }

  std::string contents(const std::string& name) const {
    const ZipEntry& found = entry(name);
    std::string bytes(found.size, '\0');
    with_context(name, [&] { found.extract(reinterpret_cast<std::byte*>(bytes.data())); });
    return bytes;
  }

  ConstantPtr tensor(const View& view) {
    ConstantPtr& known = tensors_[view];
    if (!known) known = make_tensor(view);
    return known;
  }

 private:
  const ZipEntry& entry(const std::string& name) const {
    const auto found = entries_.find(name);
    if (found == entries_.end()) fail("the archive lacks {}, which torch.save writes", name);
    return found->second;
  }

  ConstantPtr make_tensor(const View& view) const {
    const ZipEntry& storage = entry("data/" + view.storage);
    if (storage.deflated) fail("its storage is compressed, so the file is not as torch.save wrote it");
    const int64_t reach = reach_of(view);
    if (reach == 0) return Constant::of(Tensor::allocate(view.dtype, Extents(view.sizes)));
    if (byte_size(view.dtype, checked_add(view.offset, reach)) > storage.size) fail("it reaches past its storage");
    const int64_t start = storage.stored.data() - file_->bytes().data() + byte_size(view.dtype, view.offset);
    const auto mapped = [&](const Extents& shape) { return Constant::mapped(file_, start, view.dtype, shape); };
    if (is_contiguous(view)) return mapped(Extents(view.sizes));
    if (view.sizes.size() == 2 && view.strides[0] == 1 && view.strides[1] == view.sizes[0]) {
      return Constant::transposed(mapped({view.sizes[1], view.sizes[0]}));
    }
    return gathered(view, mapped({reach}));
  }

  std::shared_ptr<const MappedFile> file_;
  std::map<std::string, ZipEntry> entries_;
  std::map<View, ConstantPtr> tensors_;
};

NamedConstants read_state_dict(const std::shared_ptr<const MappedFile>& file) {
  constexpr std::byte kPickleStart{0x80};
  refuse_lfs_pointer(*file);
  if (file->size() > 0 && file->bytes().front() == kPickleStart) {
    fail(
        "it is in the format of PyTorch before 1.6, which Burnish does not read; load it with transformers, and save "
        "it again");
  }
  Archive archive(file);
  const Pickle pickle(archive.contents("data.pkl"), [](std::string_view name) { return is_allowed(name); });
  const Pickled& state = pickle.root();
  if ((state.kind != kMapping && (state.kind != kCall || state.text != kOrderedDict)) || state.items.size() % 2 != 0) {
    fail("it does not hold a state dict");
  }
  NamedConstants tensors;
  for (size_t i = 0; i < state.items.size(); i += 2) {
    const std::string& name = state.items[i]->as_text();
    tensors[name] =
        with_context(text("the entry '{}'", name), [&] { return archive.tensor(view_of(*state.items[i + 1])); });
  }
  return tensors;
}

}  // namespace

NamedConstants read_pytorch(const std::filesystem::path& path) {
  const auto file = std::make_shared<const MappedFile>(path);
  return with_context(text("'{}'", path), [&] { return read_state_dict(file); });
}

}  // namespace burnish
