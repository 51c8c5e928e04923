#include "formats/onnx/tensor_reader.h"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "base/error.h"
#include "formats/onnx/decoder.h"
#include "formats/onnx/fields.h"
#include "formats/onnx/proto.h"

namespace burnish::onnx {

using namespace tensor_field;

struct TensorReader::Proto {
  std::string_view name;
  std::vector<int64_t> dims;
  int64_t data_type = 0;
  std::optional<std::string_view> raw;
  std::vector<std::string_view> entries;
  bool external = false;
  bool segmented = false;
  std::string_view bytes;

  explicit Proto(std::string_view message) : bytes(message) {
    for_each_field(message, [&](const Field& field) {
      switch (field.number) {
        case kName: name = field.bytes(); break;
        case kDims: field.append_to(dims); break;
        case kDataType: data_type = field.integer(); break;
        case kRawData: raw = field.bytes(); break;
        case kExternalData: entries.push_back(field.bytes()); break;
        case kDataLocation: external = field.integer() == kLocationExternal; break;
        case kSegment: segmented = true; break;
        default: break;
      }
    });
  }

  void for_each(int number, FunctionRef<void(const Field&)> visit) const {
    for_each_field(bytes, [&](const Field& field) {
      if (field.number == number) visit(field);
    });
  }
};

namespace {

int typed_field_of(DType dtype) {
  switch (dtype) {
    case DType::kFloat32:
    case DType::kComplex64: return kFloatData;
    case DType::kFloat64:
    case DType::kComplex128: return kDoubleData;
    case DType::kInt64: return kInt64Data;
    case DType::kUint32:
    case DType::kUint64: return kUint64Data;
    default: return kInt32Data;
  }
}

void expect_bytes(int64_t given, DType dtype, const Extents& shape) {
  const int64_t needed = byte_size(dtype, shape.count());
  if (given != needed) fail("{}{} takes {} bytes, but its data has {}", dtype, shape, needed, given);
}

ConstantPtr copy_of(std::string& bytes, DType dtype, const Extents& shape) {
  expect_bytes(std::ssize(bytes), dtype, shape);
  return Constant::of(Tensor::copy_of({dtype, shape, bytes.data()}));
}

// An entry is one element, or a byte of those that fill one evenly. Six-bit elements are packed here.
class EntryPacker {
 public:
  explicit EntryPacker(DType dtype) : boolean_(dtype == DType::kBool), bits_(bit_width(dtype)) {}

  void add(int64_t entry) {
    if (boolean_) entry = entry != 0 ? 1 : 0;
    if (bits_ != 6) {
      bytes.append(reinterpret_cast<const char*>(&entry), std::max(bits_ / 8, 1));
      return;
    }
    for (int bit = 0; bit < bits_; ++bit, ++filled_) {
      if (filled_ % 8 == 0) bytes += '\0';
      bytes.back() = static_cast<char>(bytes.back() | ((entry >> bit & 1) << filled_ % 8));
    }
  }

  std::string bytes;

 private:
  bool boolean_;
  int bits_;
  int64_t filled_ = 0;
};

int64_t parse_size(std::string_view key, std::string_view digits) {
  int64_t size = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), size);
  if (error != std::errc() || end != digits.end() || size < 0) {
    fail("the {} of its data, '{}', is not a size that fits in 64 bits", key, digits);
  }
  return size;
}

}  // namespace

ConstantPtr TensorReader::dense(std::string_view tensor_proto) {
  if (const auto found = by_message_.find(tensor_proto.data()); found != by_message_.end()) return found->second;
  const Proto tensor(tensor_proto);
  try {
    return by_message_[tensor_proto.data()] = decode(tensor);
  } catch (const Error& error) {
    fail("the tensor '{}': {}", tensor.name, error.what());
  }
}

ConstantPtr TensorReader::sparse(std::string_view sparse_tensor_proto) {
  if (const auto found = by_message_.find(sparse_tensor_proto.data()); found != by_message_.end()) return found->second;
  std::string_view values;
  std::string_view indices;
  std::vector<int64_t> dims;
  for_each_field(sparse_tensor_proto, [&](const Field& field) {
    if (field.number == sparse_field::kValues) values = field.bytes();
    if (field.number == sparse_field::kIndices) indices = field.bytes();
    if (field.number == sparse_field::kDims) field.append_to(dims);
  });
  return by_message_[sparse_tensor_proto.data()] =
             with_context(text("the sparse tensor '{}'", Proto(values).name), [&] {
               const ConstantPtr places = indices.empty() ? Constant::of(Tensor::of<int64_t>({0}, {})) : dense(indices);
               return sparse_constant(Extents(dims), dense(values), *places);
             });
}

ConstantPtr TensorReader::decode(const Proto& tensor) {
  const auto dtype = dtype_from_number(tensor.data_type);
  if (!dtype) fail("its element type has the number {}, which Burnish does not know", tensor.data_type);
  if (tensor.segmented) fail("it is stored in segments, which no runtime reads");
  const Extents shape(tensor.dims);
  const int64_t count = shape.count();
  if (*dtype == DType::kString) {
    recipe::Strings strings;
    tensor.for_each(kStringData, [&](const Field& field) { strings.elements.emplace_back(field.bytes()); });
    if (std::ssize(strings.elements) != count)
      fail("it has the shape {}, but {} strings", shape, strings.elements.size());
    return std::make_shared<const Constant>(*dtype, shape, std::move(strings));
  }
  if (tensor.external) return external(tensor, *dtype, shape);
  if (tensor.raw && !tensor.raw->empty()) return view(*tensor.raw, *dtype, shape);
  const int number = typed_field_of(*dtype);
  if (number != kFloatData && number != kDoubleData) {
    EntryPacker packer(*dtype);
    tensor.for_each(number, [&](const Field& field) { field.for_each_integer([&](int64_t one) { packer.add(one); }); });
    return copy_of(packer.bytes, *dtype, shape);
  }
  // Packed floats lie as raw data does.
  std::vector<std::string_view> runs;
  const WireType element = number == kFloatData ? WireType::kFixed32 : WireType::kFixed64;
  tensor.for_each(number, [&](const Field& field) { runs.push_back(field.fixed_run(element)); });
  if (runs.size() == 1) return view(runs.front(), *dtype, shape);
  std::string joined;
  for (const std::string_view run : runs) joined += run;
  return copy_of(joined, *dtype, shape);
}

ConstantPtr TensorReader::external(const Proto& tensor, DType dtype, const Extents& shape) {
  std::string_view location;
  int64_t offset = 0;
  for (const std::string_view entry : tensor.entries) {
    const auto [key, value] = parse_entry(entry);
    if (key == "location") location = value;
    if (key == "offset") offset = parse_size(key, value);
    // ONNX Runtime takes a length of zero for none.
    if (key == "length" && value != "0") expect_bytes(parse_size(key, value), dtype, shape);
  }
  const auto& file = data_.open(location);
  ConstantPtr& constant = by_place_[{file.get(), offset, dtype, tensor.dims}];
  if (!constant) constant = Constant::mapped(file, offset, dtype, shape);
  return constant;
}

ConstantPtr TensorReader::view(std::string_view bytes, DType dtype, const Extents& shape) const {
  expect_bytes(std::ssize(bytes), dtype, shape);
  return Constant::mapped(model_, bytes.data() - contents_of(*model_).data(), dtype, shape);
}

}  // namespace burnish::onnx
