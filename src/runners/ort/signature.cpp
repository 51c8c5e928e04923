#include "base/error.h"
#include "formats/onnx/limits.h"
#include "runners/ort/session.h"

namespace burnish::ort {
namespace {

// ONNX Runtime reports a scalar and a tensor of unknown rank alike.
TensorType read_type(const Library& ort, const OrtTypeInfo* type, bool ranks_are_declared) {
  const auto* tensor = ort.get<const OrtTensorTypeAndShapeInfo*>(ort->CastTypeInfoToTensorInfo, type);
  if (tensor == nullptr) fail("it is a sequence or a map, and Burnish handles only tensors");
  const Extents sizes = extents(ort, tensor);
  if (sizes.rank() == 0 && !ranks_are_declared) return {element_type(ort, tensor)};
  std::array<const char*, kMaxRank> names{};
  ort.check(ort->GetSymbolicDimensions(tensor, names.data(), sizes.rank()));
  Shape shape;
  for (int axis = 0; axis < sizes.rank(); ++axis) {
    const bool named = names[axis] != nullptr && *names[axis] != '\0';
    shape.push_back(sizes[axis] >= 0 ? Dim(sizes[axis]) : named ? Dim::symbol(names[axis]) : Dim::unknown());
  }
  return {element_type(ort, tensor), shape};
}

onnx::Metadata read_entries(const Library& ort, const OrtModelMetadata* metadata) {
  char** keys = nullptr;
  const auto count = ort.get<int64_t>(ort->ModelMetadataGetCustomMetadataMapKeys, metadata, ort.allocator(), &keys);
  onnx::Metadata entries;
  for (char* allocated : std::span(keys, count)) {
    const std::string key = ort.take_text(allocated);
    entries[key] = ort.take_text(
        ort.get<char*>(ort->ModelMetadataLookupCustomMetadataMap, metadata, ort.allocator(), key.c_str()));
  }
  ort.check(ort->AllocatorFree(ort.allocator(), static_cast<void*>(keys)));
  return entries;
}

}  // namespace

DType element_type(const Library& ort, const OrtTensorTypeAndShapeInfo* info) {
  const auto number = ort.get<ONNXTensorElementDataType>(ort->GetTensorElementType, info);
  if (number == ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING) fail("it holds strings, which Burnish does not handle");
  const auto dtype = dtype_from_number(number);
  if (!dtype) fail("it has ONNX's element type {}, which Burnish does not handle", static_cast<int>(number));
  return *dtype;
}

Extents extents(const Library& ort, const OrtTensorTypeAndShapeInfo* info) {
  std::vector<int64_t> sizes(ort.get<size_t>(ort->GetDimensionsCount, info));
  ort.check(ort->GetDimensions(info, sizes.data(), sizes.size()));
  return Extents(sizes);
}

Signature read_signature(const Library& ort, const OrtSession* session) {
  const auto metadata = ort.make(ort->ReleaseModelMetadata, ort->SessionGetModelMetadata, session);
  const bool ours = ort.get_text(ort->ModelMetadataGetProducerName, metadata.get()) == onnx::kProducer;
  const auto read_ports = [&](std::string_view side, auto get_count, auto get_name, auto get_type) {
    std::vector<Port> ports(ort.get<size_t>(get_count, session));
    for (size_t position = 0; position < ports.size(); ++position) {
      Port& port = ports[position];
      port.name = ort.get_text(get_name, session, position);
      const auto type = ort.make(ort->ReleaseTypeInfo, get_type, session, position);
      port.type = with_context(text("the {} '{}'", side, port.name), [&] { return read_type(ort, type.get(), ours); });
    }
    return ports;
  };
  Signature signature{
      .inputs = read_ports("input", ort->SessionGetInputCount, ort->SessionGetInputName, ort->SessionGetInputTypeInfo),
      .outputs =
          read_ports("output", ort->SessionGetOutputCount, ort->SessionGetOutputName, ort->SessionGetOutputTypeInfo),
      .names_bind = ours};
  for (Port& port :
       read_ports("input", ort->SessionGetOverridableInitializerCount, ort->SessionGetOverridableInitializerName,
                  ort->SessionGetOverridableInitializerTypeInfo)) {
    port.optional = true;
    signature.inputs.push_back(std::move(port));
  }
  onnx::restore_limits(read_entries(ort, metadata.get()), signature);
  return signature;
}

}  // namespace burnish::ort
