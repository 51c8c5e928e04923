// An .npy file is a magic string, a version, a Python dictionary as text, and the elements. An .npz is a zip of them.
#include "formats/npz.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>

#include "base/arithmetic.h"
#include "formats/zip.h"

namespace burnish {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::string_view kSuffix = ".npy";

struct TypeCode {
  std::string_view code;
  DType dtype;
};

constexpr std::array<TypeCode, 12> kTypeCodes = {{
    {"b1", DType::kBool},
    {"f2", DType::kFloat16},
    {"f4", DType::kFloat32},
    {"f8", DType::kFloat64},
    {"i1", DType::kInt8},
    {"i2", DType::kInt16},
    {"i4", DType::kInt32},
    {"i8", DType::kInt64},
    {"u1", DType::kUint8},
    {"u2", DType::kUint16},
    {"u4", DType::kUint32},
    {"u8", DType::kUint64},
}};

struct Header {
  DType dtype;
  Extents shape;
  bool big_endian;
  bool fortran_order;
};

// What follows "'key':" in the dictionary.
std::string_view value_of(std::string_view dictionary, std::string_view key) {
  const size_t colon = dictionary.find(':', dictionary.find(key));
  const size_t start = colon == std::string_view::npos ? colon : dictionary.find_first_not_of(' ', colon + 1);
  if (start == std::string_view::npos) fail("its header has no '{}'", key);
  return dictionary.substr(start);
}

// `description` is such as "<f4": the byte order, the kind and the size.
DType parse_type(std::string_view description) {
  const auto* found = std::ranges::find(kTypeCodes, description.substr(1), &TypeCode::code);
  if (found != kTypeCodes.end()) return found->dtype;
  if (description[1] == 'O') fail("it holds Python objects, as rows of unequal length become; pad them to one shape");
  if (description[1] == 'U' || description[1] == 'S') fail("it holds text, not numbers");
  fail("its element type '{}' is not a boolean, an integer or a real number", description);
}

Extents parse_shape(std::string_view tuple) {
  if (!tuple.starts_with('(') || !tuple.contains(')')) fail("its shape is damaged");
  Extents shape;
  for (const char* next = tuple.data() + 1; *next != ')';) {
    if (*next == ',' || *next == ' ' || *next == 'L') {  // Python 2 wrote long integers as 3L.
      ++next;
      continue;
    }
    int64_t size = 0;
    const auto [end, error] = std::from_chars(next, tuple.data() + tuple.size(), size);
    if (error != std::errc()) fail("its shape is damaged");
    shape.push_back(size);
    next = end;
  }
  return shape;
}

// Removes the header from the front of `bytes`.
Header take_header(std::string_view& bytes) {
  constexpr size_t kLengthOffset = kMagic.size() + 2;
  if (!bytes.starts_with(kMagic) || bytes.size() < kLengthOffset + 4) fail("it is not a NumPy array");
  const size_t length_size = bytes[kMagic.size()] == 1 ? 2 : 4;
  size_t length = 0;
  std::memcpy(&length, bytes.data() + kLengthOffset, length_size);
  bytes.remove_prefix(kLengthOffset + length_size);
  if (length > bytes.size()) fail("it is truncated");
  const std::string_view dictionary = bytes.substr(0, length);
  bytes.remove_prefix(length);

  const std::string_view quoted = value_of(dictionary, "descr");
  if (quoted.starts_with('[')) fail("it holds records, not plain numbers");
  const std::string_view description = quoted.substr(1, quoted.find(quoted[0], 1) - 1);
  if (description.size() < 2) fail("its element type is damaged");
  return {parse_type(description), parse_shape(value_of(dictionary, "shape")), description[0] == '>',
          value_of(dictionary, "fortran_order").starts_with("True")};
}

// Where the `index`th element in row-major order lies in column-major order.
int64_t column_major_index(int64_t index, const Extents& shape) {
  int64_t result = 0;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    result = result * shape[axis] + index % shape[axis];
    index /= shape[axis];
  }
  return result;
}

Tensor parse_array(std::span<const std::byte> contents) {
  std::string_view bytes(reinterpret_cast<const char*>(contents.data()), contents.size());
  const Header header = take_header(bytes);
  const int64_t count = header.shape.count();
  if (byte_size(header.dtype, count) > std::ssize(bytes)) {
    fail("it is truncated: {} bytes do not hold {}{}", bytes.size(), header.dtype, header.shape);
  }
  const TensorView stored{header.dtype, header.shape, const_cast<char*>(bytes.data())};
  if (!header.fortran_order && !header.big_endian) return Tensor::copy_of(stored);
  Tensor array = Tensor::allocate(header.dtype, header.shape);
  const int64_t size = byte_size(header.dtype, 1);
  for (int64_t i = 0; i < count; ++i) {
    std::byte* element = array.bytes() + i * size;
    std::memcpy(element, stored.bytes() + (header.fortran_order ? column_major_index(i, header.shape) : i) * size,
                size);
    if (header.big_endian) std::reverse(element, element + size);
  }
  return array;
}

Tensor extract_array(const ZipEntry& entry) {
  const Tensor contents = Tensor::allocate(DType::kUint8, {entry.size});
  entry.extract(contents.bytes());
  return parse_array(std::span(contents.bytes(), entry.size));
}

std::string format_header(const NamedTensor& array) {
  constexpr int64_t kPrefixSize = kMagic.size() + 4;
  constexpr int64_t kAlignment = 64;
  const auto& [name, tensor] = array;
  const auto* type = std::ranges::find(kTypeCodes, tensor.dtype, &TypeCode::dtype);
  if (type == kTypeCodes.end()) fail("'{}' is {}, which a NumPy file cannot hold", name, tensor.dtype);
  std::string dictionary = text("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}{}), }}", type->code,
                                join(tensor.shape), tensor.shape.rank() == 1 ? "," : "");
  dictionary.resize(round_up(kPrefixSize + std::ssize(dictionary) + 1, kAlignment) - kPrefixSize, ' ');
  dictionary.back() = '\n';
  const std::string version_and_length = {1, 0, static_cast<char>(dictionary.size()),
                                          static_cast<char>(dictionary.size() >> 8)};
  return std::string(kMagic) + version_and_length + dictionary;
}

}  // namespace

std::vector<NamedTensor> read_npz(const std::filesystem::path& path) {
  const MappedFile file(path);
  return with_context(text("cannot read '{}'", path), [&] {
    std::vector<NamedTensor> arrays;
    for (const ZipEntry& entry : read_zip(file)) {
      std::string name = entry.name;
      if (name.ends_with(kSuffix)) name.resize(name.size() - kSuffix.size());
      arrays.push_back({name, with_context(text("the array '{}'", name), [&] { return extract_array(entry); })});
    }
    return arrays;
  });
}

Tensor read_npy(const std::filesystem::path& path) {
  const MappedFile file(path);
  return with_context(text("cannot read '{}'", path), [&] { return parse_array(file.bytes()); });
}

void write_npz(std::span<const NamedTensor> arrays, const std::filesystem::path& path) {
  ZipWriter archive(path);
  for (const NamedTensor& array : arrays) {
    const std::string header = format_header(array);
    const std::array<std::span<const std::byte>, 2> pieces = {
        std::as_bytes(std::span(header)), std::span(array.tensor.bytes(), array.tensor.size_bytes())};
    archive.add(text("{}{}", array.name, kSuffix), pieces);
  }
  archive.commit();
}

}  // namespace burnish
