#include "formats/onnx/attribute_reader.h"

#include "formats/onnx/decoder.h"
#include "formats/onnx/fields.h"
#include "formats/onnx/wire.h"

namespace burnish::onnx {
namespace {

using namespace attribute_field;

void for_each_numbered(const AttributeProto& attribute, int number, FunctionRef<void(const Field&)> visit) {
  for_each_field(attribute.bytes, [&](const Field& field) {
    if (field.number == number) visit(field);
  });
}

template <class T>
T last_of(const AttributeProto& attribute, int number, T (Field::*get)() const) {
  T value{};
  for_each_numbered(attribute, number, [&](const Field& field) { value = (field.*get)(); });
  return value;
}

template <class T>
std::vector<T> numbers_of(const AttributeProto& attribute, int number) {
  std::vector<T> list;
  for_each_numbered(attribute, number, [&](const Field& field) { field.append_to(list); });
  return list;
}

Message with_data_inside(std::string_view tensor, TensorReader& tensors) {
  Message result;
  bool external = false;
  for_each_field(tensor, [&](const Field& field) {
    if (field.number == tensor_field::kDataLocation) {
      external = field.integer() == tensor_field::kLocationExternal;
    } else if (field.number != tensor_field::kExternalData) {
      result.fields(field.whole);
    }
  });
  if (external) result.elements(tensor_field::kRawData, tensors.dense(tensor));
  return result;
}

Encoded encoded(const AttributeProto& attribute, TensorReader& tensors) {
  Message result;
  for_each_field(attribute.bytes, [&](const Field& field) {
    if (field.number == kTensors) {
      result.message(kTensors, with_data_inside(field.bytes(), tensors));
    } else if (field.number == kSparseTensor || field.number == kSparseTensors) {
      Message sparse;
      for_each_field(field.bytes(), [&](const Field& part) {
        if (part.number == sparse_field::kValues || part.number == sparse_field::kIndices) {
          sparse.message(part.number, with_data_inside(part.bytes(), tensors));
        } else {
          sparse.fields(part.whole);
        }
      });
      result.message(field.number, sparse);
    } else if (field.number != kName) {
      result.fields(field.whole);
    }
  });
  return {result.bytes()};
}

ConstantPtr strings(const Extents& shape, std::vector<std::string> elements) {
  return std::make_shared<const Constant>(DType::kString, shape, recipe::Strings{std::move(elements)});
}

}  // namespace

Attribute::Value read_attribute(const AttributeProto& attribute, TensorReader& tensors) {
  switch (attribute.type) {
    case type_stored_in(kInt): return last_of(attribute, kInt, &Field::integer);
    case type_stored_in(kFloat): return last_of(attribute, kFloat, &Field::real);
    case type_stored_in(kString): return std::string(last_of(attribute, kString, &Field::bytes));
    case type_stored_in(kTensor): return tensors.dense(last_of(attribute, kTensor, &Field::bytes));
    case type_stored_in(kInts): return numbers_of<int64_t>(attribute, kInts);
    case type_stored_in(kFloats): return numbers_of<float>(attribute, kFloats);
    case type_stored_in(kStrings): {
      std::vector<std::string> list;
      for_each_numbered(attribute, kStrings, [&](const Field& field) { list.emplace_back(field.bytes()); });
      return list;
    }
    default: return encoded(attribute, tensors);
  }
}

ConstantPtr read_constant(std::string_view name, const AttributeProto& attribute, TensorReader& tensors) {
  if (name == "sparse_value" && attribute.type == type_stored_in(kSparseTensor)) {
    return tensors.sparse(last_of(attribute, kSparseTensor, &Field::bytes));
  }
  const Attribute::Value value = read_attribute(attribute, tensors);
  if (const auto* tensor = std::get_if<ConstantPtr>(&value); tensor != nullptr && name == "value") return *tensor;
  if (const auto* one = std::get_if<int64_t>(&value); one != nullptr && name == "value_int") {
    return Constant::of(Tensor::of<int64_t>({}, {*one}));
  }
  if (const auto* one = std::get_if<float>(&value); one != nullptr && name == "value_float") {
    return Constant::of(Tensor::of<float>({}, {*one}));
  }
  if (const auto* one = std::get_if<std::string>(&value); one != nullptr && name == "value_string") {
    return strings({}, {*one});
  }
  if (const auto* list = std::get_if<Integers>(&value); list != nullptr && name == "value_ints") {
    return Constant::of(Tensor::of({std::ssize(*list)}, *list));
  }
  if (const auto* list = std::get_if<std::vector<float>>(&value); list != nullptr && name == "value_floats") {
    return Constant::of(Tensor::of({std::ssize(*list)}, *list));
  }
  if (const auto* list = std::get_if<std::vector<std::string>>(&value); list != nullptr && name == "value_strings") {
    return strings({std::ssize(*list)}, *list);
  }
  return nullptr;
}

}  // namespace burnish::onnx
