// A file is the length of its header in 8 bytes, the header in JSON, and then the tensors' bytes with no gaps.
#include "formats/safetensors.h"

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/json.h"
#include "base/mapped_file.h"

namespace burnish {
namespace {

constexpr int64_t kLengthBytes = 8;
constexpr uint64_t kLongestHeader = 100'000'000;  // The format's own limit.

constexpr std::pair<std::string_view, DType> kTypes[] = {
    {"F32", DType::kFloat32}, {"F16", DType::kFloat16}, {"BF16", DType::kBFloat16}, {"F64", DType::kFloat64},
    {"I64", DType::kInt64},   {"I32", DType::kInt32},   {"I16", DType::kInt16},     {"I8", DType::kInt8},
    {"U64", DType::kUint64},  {"U32", DType::kUint32},  {"U16", DType::kUint16},    {"U8", DType::kUint8},
    {"BOOL", DType::kBool},
};

struct Entry {
  std::string name;
  DType dtype;
  Extents shape;
  int64_t begin, end;  // From the end of the header.
};

std::string_view header_of(const MappedFile& file) {
  const std::string_view contents(reinterpret_cast<const char*>(file.bytes().data()), file.bytes().size());
  refuse_lfs_pointer(file);
  if (file.size() < kLengthBytes) fail("the file is truncated: it has only {} bytes", file.size());
  uint64_t length = 0;
  std::memcpy(&length, contents.data(), kLengthBytes);
  if (length > kLongestHeader) fail("it is not a safetensors file");
  if (length > contents.size() - kLengthBytes) fail("the file is truncated: it ends inside its header");
  return contents.substr(kLengthBytes, length);
}

std::vector<int64_t> sizes_in(const Json& description, const char* key) {
  const auto is_size = [](const Json& item) { return item.is_number_unsigned() && item.get<int64_t>() >= 0; };
  const auto list = description.find(key);
  if (list == description.end() || !list->is_array() || !std::all_of(list->begin(), list->end(), is_size)) {
    fail("'{}' is not a list of sizes", key);
  }
  return list->get<std::vector<int64_t>>();
}

DType dtype_in(const Json& description) {
  const auto name = description.find("dtype");
  if (name == description.end() || !name->is_string()) fail("it has no 'dtype'");
  for (const auto& [spelling, dtype] : kTypes) {
    if (spelling == name->get<std::string>()) return dtype;
  }
  fail("the element type {} is not supported", name->get<std::string>());
}

Entry parse_entry(const std::string& name, const Json& description) {
  const DType dtype = dtype_in(description);
  const Extents shape(sizes_in(description, "shape"));
  const std::vector<int64_t> offsets = sizes_in(description, "data_offsets");
  const int64_t bytes = byte_size(dtype, shape.count());
  if (offsets.size() != 2 || offsets[1] - offsets[0] != bytes) {
    fail("the offsets [{}] do not span the {} bytes of {} {}", join(offsets), bytes, dtype, shape);
  }
  return {name, dtype, shape, offsets[0], offsets[1]};
}

void check_layout(std::vector<Entry>& entries, int64_t available) {
  std::ranges::sort(entries, {}, [](const Entry& entry) { return std::pair(entry.begin, entry.end); });
  int64_t end = 0;
  std::string_view previous;
  for (const Entry& entry : entries) {
    if (entry.end > available) {
      fail("the file is truncated: the tensor '{}' ends {} bytes past its end", entry.name, entry.end - available);
    }
    if (entry.begin < end) fail("the tensors '{}' and '{}' overlap", previous, entry.name);
    if (entry.begin > end) fail("the {} bytes before the tensor '{}' belong to none", entry.begin - end, entry.name);
    end = entry.end;
    previous = entry.name;
  }
  if (end < available) fail("its last {} bytes belong to no tensor", available - end);
}

NamedConstants read_tensors(const std::shared_ptr<const MappedFile>& file) {
  const std::string_view source = header_of(*file);
  const Json header = with_context("its header", [&] { return parse_json(source); });
  if (!header.is_object()) fail("its header is not a JSON object");
  std::vector<Entry> entries;
  for (const auto& item : header.items()) {
    if (item.key() == "__metadata__") continue;
    entries.push_back(
        with_context(text("the tensor '{}'", item.key()), [&] { return parse_entry(item.key(), item.value()); }));
  }
  const int64_t start = kLengthBytes + std::ssize(source);
  check_layout(entries, file->size() - start);
  NamedConstants tensors;
  for (const Entry& entry : entries) {
    tensors[entry.name] = Constant::mapped(file, start + entry.begin, entry.dtype, entry.shape);
  }
  return tensors;
}

}  // namespace

NamedConstants read_safetensors(const std::filesystem::path& path) {
  const auto file = std::make_shared<const MappedFile>(path);
  return with_context(text("'{}'", path), [&] { return read_tensors(file); });
}

}  // namespace burnish
